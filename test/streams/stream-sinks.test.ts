import { Duplex, Writable } from 'node:stream'
import { answer, createBoundedPushable, createLifecycleWrapper, duplex, end, fromDuplex, start, text } from 'it-harness'
import type { Frame } from 'it-harness'
import * as assert from 'uvu/assert'
import { deferred, settle, typesOf } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('Node and web streams as sinks')

/** A stream that takes each frame only when the test lets it, until it is told to flow. */
function slowSink(kind: 'Node' | 'web', highWaterMark = 2) {
  let pending = deferred<Error | void>()
  let isFlowing = false
  const state = { frames: [] as Frame[], ending: undefined as unknown }
  async function take(frame: Frame) {
    state.frames.push(frame)
    const failure = isFlowing ? undefined : await (pending = deferred<Error | void>()).promise
    if (failure) throw failure
  }
  const stream =
    kind === 'web'
      ? new WritableStream<Frame>(
          {
            write: take,
            close: () => void (state.ending = 'end'),
            abort: (reason) => void (state.ending = reason ?? 'abort'),
          },
          { highWaterMark },
        )
      : new Writable({
          objectMode: true,
          highWaterMark,
          write: (frame, _, done) => void take(frame).then(() => done(), done),
        })
          .on('finish', () => (state.ending ??= 'end'))
          .on('error', (failure) => (state.ending = failure))
          .on('close', () => (state.ending ??= 'abort'))
  const flow = async (failure?: Error) => ((isFlowing = true), pending.resolve(failure), settle())
  return Object.assign(state, { stream, flow })
}

function counting(total: number) {
  const state = { made: 0, isClosed: false }
  const model = answer(async function* () {
    try {
      while (state.made < total) yield text(String(state.made++))
      yield end()
    } finally {
      state.isClosed = true
    }
  })
  return Object.assign(state, { model })
}

for (const kind of ['Node', 'web'] as const) {
  for (const open of [duplex, createLifecycleWrapper]) {
    test(`a stalled ${kind} stream holds back the model of ${open.name}, and then gets every frame`, async () => {
      const [maker, sink] = [counting(100), slowSink(kind)]
      const line = open(maker.model)
      line.sink([text('Hi'), end()])
      assert.is(line.source.pipe(sink.stream), sink.stream)
      assert.throws(() => line.source.pipe(slowSink(kind).stream), /already has a reader/)
      await settle()
      assert.ok(maker.made < 6, `${maker.made} frames were made`)
      await sink.flow()
      assert.equal([typesOf(sink.frames).length, sink.ending], [101, 'end'])
    })

    test(`a ${kind} stream that fails closes the model of ${open.name}`, async () => {
      const [maker, sink] = [counting(100), slowSink(kind)]
      const line = open(maker.model)
      line.sink([text('Hi'), end()])
      line.source.pipe(sink.stream)
      await settle()
      await sink.flow(new Error('Disk full'))
      assert.equal([maker.isClosed || maker.made === 0, sink.frames.length], [true, 1])
    })
  }

  test(`a failure reaches a ${kind} stream as an error, after the frames before it`, async () => {
    for (const count of [0, 1, 5]) {
      const [source, sink, failure] = [createBoundedPushable(), slowSink(kind), new Error('Broken')]
      source.pipe(sink.stream)
      for (let index = 0; index < count; index++) source.write(text('a'))
      source.end(failure)
      source.write(text('late'))
      await settle()
      await sink.flow()
      assert.is(sink.frames.length, count)
      assert.is(sink.ending, failure)
    }
  })

  test(`an abort discards what a ${kind} stream has not taken`, async () => {
    const [source, sink] = [createBoundedPushable(), slowSink(kind)]
    source.pipe(sink.stream)
    for (const words of 'abcde') source.write(text(words))
    await settle()
    source.abort()
    await sink.flow()
    assert.equal([sink.frames, sink.ending], [[text('a')], 'abort'])
  })

  test(`a cancel writes nothing to a ${kind} stream that has been ended`, async () => {
    const [source, sink] = [createBoundedPushable(), slowSink(kind, 16)]
    source.write(text('Partial'))
    const run = start(
      fromDuplex(() => ({ source, sink: sink.stream })),
      'Hi',
    )
    for await (const frame of run) if (frame.type === 'TEXT') await settle().then(() => run.abort())
    await sink.flow()
    assert.equal([sink.frames, sink.ending], [[text('Hi'), end()], 'end'])
  })

  test(`a ${kind} stream that fails to take the request is an ERROR`, async () => {
    const sink = slowSink(kind, 16)
    const result = start(
      fromDuplex(() => ({ source: createBoundedPushable(), sink: sink.stream })),
      'Hi',
    ).then()
    await settle()
    await sink.flow(new Error('Broken pipe'))
    assert.equal((await result).error, { message: 'Broken pipe', source: 'duplex' })
  })

  test(`a stalled ${kind} stream holds back a long request`, async () => {
    const [maker, sink] = [counting(1000), slowSink(kind)]
    const line = createLifecycleWrapper({ source: createBoundedPushable(), sink: sink.stream })
    line.sink(maker.model([]))
    await settle()
    assert.ok(maker.made < 300, `${maker.made} frames were made`)
    await sink.flow()
    assert.equal([sink.frames.length, sink.ending], [1001, 'end'])
  })
}

test('a web stream with no buffer gets every frame', async () => {
  const [source, sink] = [createBoundedPushable(), slowSink('web', 0)]
  source.pipe(sink.stream)
  for (const words of 'abc') source.write(text(words))
  source.end()
  await sink.flow()
  assert.equal([sink.frames.length, sink.ending], [3, 'end'])
})

test('a Node stream that is ended or destroyed by its owner ends the source', async () => {
  for (const close of ['end', 'destroy'] as const) {
    const source = createBoundedPushable()
    const { stream, frames } = slowSink('Node')
    source.pipe(stream as Writable)[close]()
    source.write(text('a'))
    await settle()
    assert.equal([source.ended, frames], [true, []])
  }
  assert.throws(() => createBoundedPushable().pipe(new Writable()), /object mode/)
})

test('a duplex of streams is closed when its reader leaves, and its failure is an ERROR', async () => {
  const node = () => new Duplex({ objectMode: true, read() {}, write: (_frame, _, done) => done() })
  const stream = node()
  stream.push(text('a'))
  for await (const _ of start(
    fromDuplex(() => stream),
    'Hi',
  ))
    break
  assert.ok(stream.destroyed)

  let isCancelled = false
  const readable = new ReadableStream<Frame>({
    start: (out) => out.enqueue(text('a')),
    cancel: () => void (isCancelled = true),
  })
  for await (const _ of start(
    fromDuplex(() => ({ readable, writable: new WritableStream() })),
    'Hi',
  ))
    break
  assert.ok(isCancelled)

  const failure = new Error('Reset')
  const broken = [
    () => node().destroy(failure),
    () => ({ readable: new ReadableStream({ pull: (out) => out.error(failure) }), writable: new WritableStream() }),
  ]
  for (const open of broken) assert.is((await start(fromDuplex(open), 'Hi')).error?.message, 'Reset')
})

test('a Node stream that closes while nothing is written ends the source, and one that was ended is no failure', async () => {
  const source = createBoundedPushable()
  source.pipe(slowSink('Node').stream as Writable).destroy()
  await settle()
  assert.ok(source.ended)

  const [reply, sink] = [createBoundedPushable(), slowSink('Node')]
  await sink.flow()
  const result = start(
    fromDuplex(() => ({ source: reply, sink: sink.stream })),
    'Hi',
  ).then()
  await settle()
  for (const frame of [text('a'), end()]) reply.write(frame)
  assert.equal([sink.ending, (await result).reason], ['end', 'end'])
})

test.run()
