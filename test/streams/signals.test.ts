import { getEventListeners } from 'node:events'
import { abortable, createBoundedPushable, onAbort, raceSignal, sleep } from 'it-harness'
import { fakeClock } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { handOver, whenRead } from '../../src/streams/hand-over.ts'
import { waitAtMost } from '../../src/streams/signals.ts'
import { all, deferred, never, rejection, settle } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('signals and reads')

const listeners = (signal: AbortSignal) => getEventListeners(signal, 'abort').length

test('callbacks share one listener, which goes with the last of them', () => {
  const controller = new AbortController()
  const { signal } = controller
  let calls = 0
  const count = () => calls++
  const stops = [1, 2].map(() => onAbort(signal, count))
  stops[0]!()
  assert.is(listeners(signal), 1)
  stops[1]!()
  assert.is(listeners(signal), 0)
  for (const _ of [1, 2]) onAbort(signal, count)
  controller.abort()
  onAbort(signal, count)
  assert.is(calls, 3)
})

test('raceSignal gives the outcome or the reason, and leaves no listener', async () => {
  const controller = new AbortController()
  const { signal } = controller
  assert.is(await raceSignal(1, signal), 1)
  assert.is(await rejection(raceSignal(Promise.reject('No'), signal)), 'No')
  assert.is(listeners(signal), 0)
  const work = deferred<number>()
  const [hasty, patient] = [raceSignal(work.promise, signal), raceSignal(work.promise, signal, 600_000)]
  controller.abort('Stop')
  assert.is(await rejection(hasty), 'Stop')
  await settle()
  work.resolve(2)
  assert.is(await patient, 2)
  assert.is((await rejection(waitAtMost(never(), 1))).name, 'AbortError')
})

test('a sleep that is stopped leaves no timer', async () => {
  const clock = fakeClock()
  assert.is(await rejection(sleep(5, AbortSignal.abort('Stop'), clock)), 'Stop')
  assert.is(clock.pending, 0)
})

test('abortable ends in the middle of a read, and closes its source', async () => {
  const controller = new AbortController()
  let closes = 0
  const stuck = { [Symbol.asyncIterator]: () => ({ next: never, return: () => (closes++, never()) }) }
  const reading = all(abortable(stuck, controller.signal))
  await settle()
  controller.abort()
  assert.equal([await reading, closes], [[], 1])
})

test('a source that is opened late is opened once, and not after its reader left', async () => {
  let opens = 0
  const broken = whenRead(() => (opens++, assert.unreachable('Broken') as never))
  assert.is((await rejection(broken.next())).message, 'Broken')
  const left = whenRead(() => [opens++])
  await left.return!()
  assert.equal([(await broken.next()).done, (await left.next()).done, opens], [true, true, 1])

  const opening = async function* (rest?: number[]) {
    yield 1
    return rest
  }
  assert.equal([await all(handOver(opening([2]))), await all(handOver(opening()))], [[1, 2], [1]])
})

test('a pushable can be read one frame at a time, and a sink may write back to it', async () => {
  const source = createBoundedPushable<number>()
  for (const item of [1, 2]) source.write(item)
  assert.equal([(await source.next()).value, (await source.next()).value], [1, 2])

  const [echoed, seen] = [createBoundedPushable<number>(), [] as number[]]
  echoed.pipe({ write: (item) => (item < 3 && echoed.write(item + 1), void seen.push(item)), end() {} })
  echoed.write(1)
  assert.equal(seen, [1, 2, 3])
})

test('abortable needs no signal, and a bound is a whole number', async () => {
  assert.equal(await all(abortable([1, 2], undefined)), [1, 2])
  assert.throws(() => createBoundedPushable({ maxBufferedFrames: 1.5 }), /whole number/)
})

test.run()
