import fc from 'fast-check'
import { createBoundedPushable } from 'it-harness'
import { getEventListeners } from 'node:events'
import * as assert from 'uvu/assert'
import { all, recordingSink, rejection, settle } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('createBoundedPushable')
const create = createBoundedPushable<number>

function filled(options: Parameters<typeof create>[0], count: number) {
  const source = create(options)
  for (let each = 1; each <= count; each++) source.write(each)
  return source
}

test('keeps the newest 100 by default', async () => {
  const source = filled({}, 101)
  source.end()
  const read = await all(source)
  assert.equal([read.length, read[0]], [100, 2])
})

test('drop-newest keeps the oldest, and each overflow is reported', async () => {
  const reports: unknown[] = []
  const source = filled(
    { maxBufferedFrames: 2, overflowStrategy: 'drop-newest', onBufferOverflow: (info) => reports.push(info) },
    3,
  )
  source.end()
  assert.equal(await all(source), [1, 2])
  assert.equal(reports, [{ bufferedLength: 2, maxBufferedFrames: 2, strategy: 'drop-newest' }])
})

test('the error strategy flushes, then fails the reader', async () => {
  const source = filled({ maxBufferedFrames: 2, overflowStrategy: 'error' }, 4)
  assert.ok(source.ended)
  const reader = source[Symbol.asyncIterator]()
  assert.equal([(await reader.next()).value, (await reader.next()).value], [1, 2])
  assert.is((await rejection(reader.next())).message, 'Buffer overflow: max 2 frames')
})

test('null means no bound', () => {
  assert.is(filled({ maxBufferedFrames: null }, 5000).getBufferedFrameCount(), 5000)
})

test('refuses bad options where it is built', () => {
  assert.throws(() => create({ maxBufferedFrames: -1 }), /whole number/)
  assert.throws(() => create({ overflowStrategy: 'wait' as never }), /drop-oldest/)
})

test('buffers for a paused sink, and ends only after the flush', () => {
  const source = create()
  const sink = recordingSink<number>()
  assert.ok(source.paused)
  assert.is(source.pipe(sink), sink)
  source.write(1)
  sink.paused = true
  source.write(2)
  source.end()
  source.write(3)
  assert.equal([sink.frames, sink.endings], [[1], []])
  sink.paused = false
  source.resume()
  assert.equal([sink.frames, sink.endings], [[1, 2], [['end', undefined]]])
})

test('abort discards the buffer and reaches a paused sink', () => {
  const source = filled({}, 3)
  const sink = Object.assign(recordingSink<number>(), { paused: true })
  const failure = new Error('stop')
  source.pipe(sink)
  source.abort(failure)
  source.abort(new Error('again'))
  assert.equal([sink.frames, sink.endings, source.getBufferedFrameCount()], [[], [['abort', failure]], 0])
})

test('abort rejects a waiting read', async () => {
  const source = create()
  const read = source[Symbol.asyncIterator]().next()
  source.abort(new Error('stop'))
  assert.is((await rejection(read)).message, 'stop')
})

test('write does not throw when the sink or the callback does', () => {
  const fail = () => {
    throw new Error('broken')
  }
  filled({ maxBufferedFrames: 1, onBufferOverflow: fail }, 3)
  const source = create()
  const sink = source.pipe({ ...recordingSink<number>(), write: fail })
  source.write(1)
  assert.ok(source.ended && sink)
})

test('nothing is dropped when the overflow callback makes room', () => {
  const sink = Object.assign(recordingSink<number>(), { paused: true })
  const source = create({ maxBufferedFrames: 2, onBufferOverflow: () => ((sink.paused = false), source.resume()) })
  source.pipe(sink)
  for (const each of [1, 2, 3]) source.write(each)
  assert.equal(sink.frames, [1, 2, 3])
})

test('has one reader', () => {
  const source = create()
  source.pipe(recordingSink())
  assert.throws(() => source[Symbol.asyncIterator](), /already has a reader/)
})

test('overlapping reads are answered in order', async () => {
  const source = create()
  const reader = source[Symbol.asyncIterator]()
  const reads = Promise.all([reader.next(), reader.next(), reader.next()])
  source.write(1)
  source.write(2)
  source.end()
  assert.equal(
    (await reads).map(({ value }) => value),
    [1, 2, undefined],
  )
})

test('push waits for room, and is released when the reader leaves', async () => {
  const source = filled({ maxBufferedFrames: 1 }, 1)
  const outcomes: boolean[] = []
  for (const each of [2, 3, 4]) void source.push(each).then((accepted) => outcomes.push(accepted))
  await settle()
  assert.equal(outcomes, [])
  for await (const _ of source) break
  await settle()
  assert.equal(outcomes, [true, false, false])
})

test('a signal withdraws a waiting push and leaves no listener', async () => {
  const source = filled({ maxBufferedFrames: 1 }, 1)
  const controller = new AbortController()
  const pushing = source.push(2, { signal: controller.signal })
  controller.abort('enough')
  assert.is(await rejection(pushing), 'enough')
  assert.is(getEventListeners(controller.signal, 'abort').length, 0)
  source.end()
  assert.equal(await all(source), [1])
})

test('property: behaves as a bounded list under any order of writes and pauses', () => {
  const actions = fc.array(fc.constantFrom('write', 'write', 'pause', 'resume'), { maxLength: 60 })
  const strategies = fc.constantFrom('drop-oldest' as const, 'drop-newest' as const)
  const property = fc.property(actions, fc.integer({ min: 1, max: 5 }), strategies, (steps, max, overflowStrategy) => {
    const source = create({ maxBufferedFrames: max, overflowStrategy })
    const sink = source.pipe(recordingSink<number>())
    const delivered: number[] = []
    const held: number[] = []
    steps.forEach((action, value) => {
      if (action === 'write') {
        source.write(value)
        held.push(value)
        if (held.length > max) held.splice(overflowStrategy === 'drop-oldest' ? 0 : -1, 1)
      } else {
        sink.paused = action === 'pause'
        source.resume()
      }
      if (!sink.paused) delivered.push(...held.splice(0))
      assert.equal([sink.frames, source.getBufferedFrameCount()], [delivered, held.length])
    })
  })
  fc.assert(property, { seed: 1 })
})

test('property: concurrent pushes lose nothing and stay within the bound', async () => {
  const property = fc.asyncProperty(fc.nat(4), fc.array(fc.nat(8), { maxLength: 4 }), async (max, counts) => {
    const source = create({ maxBufferedFrames: max })
    const producers = counts.map(async (count, producer) => {
      for (let each = 0; each < count; each++) await source.push(producer * 100 + each)
    })
    void Promise.all(producers).then(() => source.end())
    const read: number[] = []
    for await (const value of source) {
      assert.ok(source.getBufferedFrameCount() <= max)
      read.push(value)
    }
    counts.forEach((count, producer) => {
      const own = read.filter((value) => Math.floor(value / 100) === producer)
      assert.equal(
        own,
        Array.from({ length: count }, (_, each) => producer * 100 + each),
      )
    })
  })
  await fc.assert(property, { seed: 2 })
})

test.run()
