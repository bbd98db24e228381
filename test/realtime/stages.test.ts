import fc from 'fast-check'
import { audio, end, isText, text, type Frame } from 'it-harness'
import { paceAudio, sentences, type SentenceOptions } from 'it-harness/realtime'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('stages for speech')

async function chunks(pieces: Iterable<string>, options?: SentenceOptions) {
  const seen: string[] = []
  for await (const frame of sentences(options)([...Array.from(pieces, text), end()]))
    if (isText(frame)) seen.push(frame.content.text)
  return seen
}

test('sentences are the same whole and letter by letter', async () => {
  const examples = [
    ['Dr. Lee paid $3.50 at example.com. ', '"Really?" ', 'Yes, e.g. Tea etc. and more.'],
    ['Steps:\n\n', '1. Boil it.\n', '2. Serve.'],
    ['你好。', '再见！', '好'],
  ]
  for (const expected of examples) {
    assert.equal(await chunks([expected.join('')]), expected)
    assert.equal(await chunks(expected.join('')), expected)
  }
})

test('a sentence leaves when the next begins', async () => {
  const given: Frame[] = [text('One. T'), text('wo.'), end()]
  const frames = sentences()(
    (function* () {
      while (given.length > 0) yield given.shift()!
    })(),
  )[Symbol.asyncIterator]()
  assert.equal([(await frames.next()).value, given.length], [text('One. '), 2])
})

test('no text is lost, no chunk is too long, and no character is cut', async () => {
  const piece = fc.string({ unit: fc.constantFrom('a', 'B', '.', ' ', '\n', '1', '😀', '?') })
  const property = fc.asyncProperty(fc.array(piece), async (pieces) => {
    const seen = await chunks(pieces, { maxLength: 7 })
    assert.is(seen.join(''), pieces.join(''))
    assert.ok(seen.every((each) => each.length <= 7 && !/\p{Surrogate}/u.test(each)))
  })
  await fc.assert(property, { seed: 1, numRuns: 60 })
})

test('paceAudio waits for each piece to play, less its lead', async () => {
  let now = 0
  const clock = { now: () => now, after: (ms: number, callback: () => void) => ((now += ms), callback(), () => {}) }
  const times: number[] = []
  for await (const _ of paceAudio({ clock })([
    audio(Buffer.alloc(48 * 300)),
    audio(Buffer.alloc(8 * 200), 'audio/pcmu'),
    end(),
  ]))
    times.push(now)
  assert.equal(times, [0, 200, 400])
})

test.run()
