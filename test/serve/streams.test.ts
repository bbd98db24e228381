import { once } from 'node:events'
import { PassThrough, Readable } from 'node:stream'
import { collect, start, text, type Frame } from 'it-harness'
import { fromNodeStream, fromWebStream, toNodeStream, toWebStream } from 'it-harness/serve'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { endless, gated } from './support.ts'

const test = suite('streams')

const TRIPS = {
  web: (frames: AsyncIterable<Frame>) => fromWebStream(toWebStream(frames)),
  node: (frames: AsyncIterable<Frame>) => fromNodeStream(toNodeStream(frames)),
}

for (const [kind, trip] of Object.entries(TRIPS)) {
  test(`${kind}: frames come back as they went, and so does a throw`, async () => {
    const model = scripted(() => ['a', 'b'])
    assert.equal(await collect(trip(model([text('Hi')]))), await collect(model([text('Hi')])))
    async function* failing() {
      yield text('a')
      throw new Error('broken')
    }
    assert.match(await collect(trip(failing())).then(String, String), /broken/)
  })

  test(`${kind}: reads at most two frames ahead`, async () => {
    const source = endless('x')
    const frames = trip(source.model([text('Hi')]))[Symbol.asyncIterator]()
    await frames.next()
    await new Promise(setImmediate)
    assert.ok(source.pulled <= 2)
    await frames.return!()
  })

  test(`${kind}: leaving in the middle of a read stops the run`, async () => {
    const gate = gated()
    const run = start(gate.model, 'Hi')
    const frames = trip(run)[Symbol.asyncIterator]()
    await frames.next()
    void frames.next()
    await frames.return!()
    assert.equal([(await run).reason, gate.cancelled], ['aborted', 1])
  })
}

test('a Node stream is destroyed even if it was never read, and one of bytes is refused', async () => {
  const stream = new PassThrough({ objectMode: true })
  await Promise.all([once(stream, 'close'), fromNodeStream(stream)[Symbol.asyncIterator]().return!()])
  assert.throws(() => fromNodeStream(new Readable()), /object mode/)
})

test.run()
