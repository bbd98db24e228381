import {
  abort,
  cancel,
  collect,
  createBoundedPushable,
  duplex,
  end,
  fromDuplex,
  loop,
  nextExchange,
  start,
  text,
  textOf,
  type Frame,
  type Frames,
  type Stage,
} from 'it-harness'
import { scripted } from 'it-harness/testing'
import { pipe } from 'it-pipe'
import * as assert from 'uvu/assert'
import { all, never, recordingSink, settle, shown, typesOf } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('duplex')
const echo = () => scripted(({ messages }) => `re:${textOf(messages.at(-1)!)}`)

function endless() {
  const seen = { pulled: 0, closed: false }
  const model: Stage = async function* () {
    try {
      for (;;) yield text(String(++seen.pulled))
    } finally {
      seen.closed = true
    }
  }
  return { seen, model }
}

test('answers requests one after another, in the middle of a pipe', async () => {
  const frames = await pipe([text('a'), end(), text('b'), end(), text('c')], duplex(echo()), all<Frame>)
  assert.is(shown(frames), 're:are:bre:c')
  assert.is(frames.filter(({ type }) => type === 'END').length, 3)
})

test('works by pushing at both ends', async () => {
  const { source, sink } = duplex(echo())
  const out = source.pipe(recordingSink())
  sink.write(text('a'))
  sink.end()
  await settle()
  assert.equal([typesOf(out.frames), out.endings], [['TEXT', 'STEP', 'END'], [['end', undefined]]])
})

test('CANCEL ends the exchange in flight, a repeat changes nothing, and the next request works', async () => {
  const opened = duplex(scripted({ text: 'part', hang: true }, 'next'))
  for (const frame of [text('a'), end()]) opened.sink.write(frame)
  const first = collect(nextExchange(opened))
  await settle()
  for (const frame of [cancel(), cancel(), text('b'), end()]) opened.sink.write(frame)
  assert.equal([(await first).reason, (await first).text], ['aborted', 'part'])
  assert.is((await collect(nextExchange(opened))).text, 'next')
  await opened.source.return!()
})

test('ABORT closes the duplex and its input while the reader is stalled', async () => {
  const { seen, model } = endless()
  const { source, sink } = duplex(model)
  const input = createBoundedPushable()
  sink(input)
  input.write(text('go'))
  await source.next()
  input.write(abort())
  await settle()
  assert.equal([seen, input.ended], [{ pulled: 1, closed: true }, true])
  assert.equal(typesOf(await all(source)), ['ABORT'])
})

test('break closes the stage and the input', async () => {
  const { seen, model } = endless()
  const input = createBoundedPushable()
  input.write(text('go'))
  for await (const _ of pipe(input, duplex(model), (frames) => frames)) break
  await settle()
  assert.equal([seen.closed, input.ended], [true, true])
})

test('reads ahead of a stalled stage by a bound', async () => {
  const { seen, model } = endless()
  const { source, sink } = duplex(echo())
  sink(model([]))
  await settle()
  assert.ok(seen.pulled <= 257)
  await source.return!()
})

test('frames that arrive during an exchange steer it', async () => {
  const opened = duplex(loop(echo()))
  for (const frame of [text('a'), end()]) opened.sink.write(frame)
  await opened.source.next()
  opened.sink.write(text('b'))
  assert.equal(typesOf(await all(nextExchange(opened))), ['STEP', 'MESSAGE', 'TEXT', 'STEP', 'END'])
  await opened.source.return!()
})

test('a failure of the input reaches the reader once', async () => {
  for (const before of [[], [text('a')], [text('a'), end()]]) {
    const input = (async function* () {
      yield* before
      throw new Error('input broke')
    })()
    const frames = await pipe(input, duplex(echo()), all<Frame>)
    assert.is(frames.filter((frame) => JSON.stringify(frame).includes('input broke')).length, 1)
  }
})

test('fromDuplex takes a duplex that reads an iterable', async () => {
  const model = fromDuplex(() => {
    const source = createBoundedPushable()
    async function sink(input: Frames) {
      for await (const frame of input) await source.push(frame)
      source.end()
    }
    return { source, sink }
  })
  assert.is((await collect(model([text('mirror')]))).text, 'mirror')
})

test('fromDuplex takes a duplex that is written to, and tells it of a cancel', async () => {
  const heard: string[] = []
  const model = fromDuplex(() => {
    const source = createBoundedPushable()
    function write(frame: Frame) {
      heard.push(frame.type)
      if (frame.type === 'END') source.write(text('part'))
      if (frame.type === 'CANCEL') source.write(abort('ok', { usage: { inputTokens: 3, outputTokens: 1 } }))
    }
    return { source, sink: { write, end() {} } }
  })
  const run = start(model, 'go')
  for await (const _ of run) run.cancel()
  assert.equal([heard, (await run).usage.inputTokens], [['TEXT', 'END', 'CANCEL'], 3])
})

test('fromDuplex reports a source that ends early or fails, and a sink that rejects', async () => {
  const short = fromDuplex(() => ({ source: [text('a')], sink() {} }))
  assert.is((await start(short, 'go')).error?.kind, 'truncated')
  const source = { [Symbol.asyncIterator]: () => ({ next: never }) }
  const rejecting = fromDuplex(() => ({ source, sink: () => Promise.reject(new Error('refused')) }))
  assert.is((await collect(rejecting([text('go')]))).error?.message, 'refused')
  const broken = createBoundedPushable()
  broken.end(new Error('reset'))
  const { error } = await collect(fromDuplex(() => ({ source: broken, sink() {} }))([text('go')]))
  assert.equal(error, { message: 'reset', source: 'duplex' })
})

test.run()
