import {
  answer,
  collect,
  end,
  passingThrough,
  passReply,
  passUntil,
  requestFrames,
  superviseRun,
  text,
  wrap,
  type Frame,
  type Layer,
} from 'it-harness'
import { checkLayer } from 'it-harness/testing'
import { promiseHooks } from 'node:v8'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('passingThrough')

function source(log: string[], ...frames: (Frame | Error)[]) {
  return (async function* () {
    try {
      for (const frame of frames) {
        if (frame instanceof Error) throw frame
        yield frame
      }
    } finally {
      log.push('source closed')
    }
  })()
}

const isB = (frame: Frame) => frame.type === 'TEXT' && frame.content.text === 'b'

function shouting(log: string[], frames: (Frame | Error)[], isWanted = isB) {
  return passingThrough(async function* () {
    const rest = passUntil(source(log, ...frames), isWanted)
    try {
      while (yield rest) yield text('B')
    } catch (thrown) {
      yield text((thrown as Error).message)
    } finally {
      log.push('generator closed')
    }
  })()
}

test('a layer made of it passes the laws', async () => {
  const layer: Layer = (inner) =>
    answer(
      passingThrough(async function* (request, run) {
        yield yield* passReply(inner(requestFrames(request), run))
      }),
    )
  await checkLayer(layer)
})

test('reads that overlap are answered in order', async () => {
  const frames = shouting([], [text('a'), text('b'), text('c')])
  const read = await Promise.all([frames.next(), frames.next(), frames.next(), frames.next(), frames.next()])
  assert.equal(
    read.map(({ value }) => value?.content.text),
    ['a', 'B', 'c', undefined, undefined],
  )
})

test('a reader that leaves closes the source and then the generator, at a wanted frame or not', async () => {
  for (const first of ['a', 'b']) {
    const log: string[] = []
    const frames = shouting(log, [text(first), text('c')])
    const [{ done }] = await Promise.all([frames.next(), frames.return!()])
    assert.equal([done, log, (await frames.next()).done], [false, ['source closed', 'generator closed'], true])
  }
})

test('a throw from the source or from the test reaches the generator, with the source closed', async () => {
  const failing = (): never => assert.unreachable('Boom') as never
  const log: string[] = []
  assert.is((await collect(shouting(log, [text('a'), new Error('Boom')]))).text, 'aBoom')
  assert.is((await collect(shouting(log, [text('a'), end()], failing))).text, 'Boom')
  assert.equal(log, ['source closed', 'generator closed', 'source closed', 'generator closed'])
})

test('a generator that returns or throws early closes its source', async () => {
  for (const throws of [false, true]) {
    const log: string[] = []
    const frames = passingThrough(async function* () {
      yield passUntil(source(log, text('b'), text('c')), isB)
      if (throws) throw new Error('Boom')
    })()
    const outcome = await frames.next().then(
      ({ done }) => done,
      (thrown: Error) => thrown.message,
    )
    assert.equal([outcome, log], [throws ? 'Boom' : true, ['source closed']])
  }
})

const passing: Layer = (inner) =>
  answer(
    passingThrough(async function* (request, run) {
      yield yield* passReply(superviseRun((own) => inner(requestFrames(request), own), run))
    }),
  )

test('a frame makes as many promises through ten layers as through one', async () => {
  async function promisesFor(layers: number) {
    const model = answer(() => [...Array.from({ length: 200 }, () => text('a')), end()])
    const frames = wrap(model, ...Array.from({ length: layers }, () => passing))([text('Hi')])[Symbol.asyncIterator]()
    await frames.next()
    let count = 0
    const stop = promiseHooks.onInit(() => count++)
    for (let read = 0; read < 100; read++) await frames.next()
    stop()
    await frames.return!()
    return count
  }
  assert.is(await promisesFor(10), await promisesFor(1))
})

test('a `next` that a layer has replaced is called for every read', async () => {
  let reads = 0
  const counting: Layer = (inner) => (input, run) => {
    const frames = inner(input, run)[Symbol.asyncIterator]()
    const next = frames.next.bind(frames)
    frames.next = () => (reads++, next())
    return { [Symbol.asyncIterator]: () => frames }
  }
  const model = answer(() => [text('a'), text('b'), end()])
  assert.is((await collect(wrap(model, passing, counting, passing)([text('Hi')]))).text, 'ab')
  assert.is(reads, 4)
})

test.run()
