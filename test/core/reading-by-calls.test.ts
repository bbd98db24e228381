import { AsyncLocalStorage } from 'node:async_hooks'
import {
  answer,
  collect,
  deadline,
  end,
  passingThrough,
  passReply,
  requestFrames,
  start,
  steerable,
  supervise,
  superviseRun,
  text,
  wrap,
  type Frame,
  type Stage,
  type Supervised,
} from 'it-harness'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('reading by calls')

const model = answer(async function* () {
  yield* [text('a'), text('b'), text('c'), end()]
})
const request = () => requestFrames({ messages: [], params: {} })
const iterate = (frames: AsyncIterable<Frame>) => frames[Symbol.asyncIterator]()
const turn = () => new Promise((resolve) => setImmediate(resolve))
const wordsOf = async (reads: Promise<IteratorResult<Frame>>[]) =>
  (await Promise.all(reads)).map(({ value }) => value.content.text).join('')

const interruptions: Record<string, (reply: Supervised) => unknown> = {
  'a cancel that runs out': (reply) => reply.cancel(),
  'an abort': (reply) => reply.abort(),
  'an end': (reply) => reply.end(end()),
  'frames of the owner': async (reply) => (reply.emit(text('x')), await turn(), reply.emit(text('y')), reply.abort()),
  'a cancel between two reads': (reply) => (reply.emit(text('x')), reply.cancel()),
}

for (const [name, interrupt] of Object.entries(interruptions)) {
  test(`after ${name}, a layer goes on in its reader's async context`, async () => {
    const storage = new AsyncLocalStorage<string>()
    const seen = new Set<string | undefined>()
    const note = () => void seen.add(storage.getStore())
    const reply = superviseRun(
      async function* () {
        yield text('a')
        await new Promise(() => {})
      },
      undefined,
      { graceMs: 1 },
    )
    const layer = passingThrough(async function* () {
      const terminal = yield* passReply(reply, note)
      note()
      yield terminal
    })
    const result = storage.run('reader', () => collect(superviseRun(() => layer(), undefined, { onFrame: note })))
    await turn()
    await storage.run('another run', () => interrupt(reply))
    await result
    storage.disable()
    assert.equal([...seen], ['reader'])
  })
}

test('a body that is no async generator fails the run, however deep it lies', async () => {
  for (const body of [function* () {}, async () => [end()], () => undefined]) {
    const frames: Frame[] = []
    for await (const frame of start(wrap(passingThrough(body as never), deadline(60_000)), 'Hi')) frames.push(frame)
    assert.match(JSON.stringify(frames), /^\[{"type":"ABORT".*must be an async function\*/)
  }
})

test('reads get their frames in order, in whichever tick of the opening they are made', async () => {
  for (let ticks = 0; ticks < 10; ticks++) {
    const reply = iterate(model([text('Hi'), end()]))
    const first = reply.next()
    for (let tick = 0; tick < ticks; tick++) await Promise.resolve()
    assert.is(await wordsOf([first, reply.next()]), 'ab')
  }
})

test('a read from inside onFrame takes its place in line', async () => {
  const reads: Promise<IteratorResult<Frame>>[] = []
  const reply: Supervised = supervise(() => model(request()), {
    onFrame(frame) {
      if (frame.type === 'TEXT' && frame.content.text === 'b') reads.push(reply.next())
    },
  })
  reads.push(reply.next(), reply.next())
  await reads[1]
  assert.is(await wordsOf(reads), 'abc')
})

test('a read that waits for a layer is not overtaken by a later one', async () => {
  for (let ticks = 0; ticks < 30; ticks++) {
    const reply = passingThrough(() => passReply(model(request())))()
    const reads = [reply.next(), reply.next()]
    for (let tick = 0; tick < ticks; tick++) await Promise.resolve()
    assert.is(await wordsOf([...reads, reply.next()]), 'abc')
  }
})

test('many reads at once get their frames in order', async () => {
  const frames = Array.from({ length: 10_000 }, (_, index) => text(`${index} `))
  const reply = passingThrough(() => passReply(superviseRun(() => frames, undefined)))()
  assert.is(await wordsOf(frames.map(() => reply.next())), frames.map(({ content }) => content.text).join(''))
})

test('the reply of a run or of steerable can be taken apart and copied', async () => {
  for (const reply of [iterate(start(model, 'Hi')), steerable((run) => model(request(), run), undefined)]) {
    const { next, return: leave } = { ...reply }
    assert.equal((await next()).value, text('a'))
    await leave!()
    assert.ok((await next()).done)
  }
})

test('a return that a layer put on a reply is called', async () => {
  let calls = 0
  const stage: Stage = () => {
    const frames = model(request())
    const iterator = iterate(frames)
    const leave = iterator.return!.bind(iterator)
    iterator.return = () => (calls++, leave())
    return frames
  }
  for await (const _ of start(stage, 'Hi')) break
  assert.is(calls, 1)
})

test('a stage that has ended is still closed', async () => {
  let calls = 0
  const iterator: AsyncIterator<Frame> = {
    next: async () => ({ done: true, value: undefined }),
    return: async () => (calls++, { done: true, value: undefined }),
  }
  await supervise(() => ({ [Symbol.asyncIterator]: () => iterator })).next()
  assert.is(calls, 1)
})

test.run()
