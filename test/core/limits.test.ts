import { answer, collect, end, requestFrames, text } from 'it-harness'
import * as assert from 'uvu/assert'
import { moveCitations } from '../../src/core/move-citations.ts'
import { toJsonText } from '../../src/frames/json-value.ts'
import { inSlices } from '../../src/streams/slices.ts'
import { suite } from '../support/suite.ts'

const test = suite('thresholds of the core')

test('long work lets a timer fire between its slices, and short work waits for none', async () => {
  for (const size of [1, 2 ** 21]) {
    let hasFired = false
    const timer = setTimeout(() => (hasFired = true), 0)
    const seen: boolean[] = []
    await inSlices([1, 2], () => (seen.push(hasFired), size))
    clearTimeout(timer)
    assert.equal(seen, [false, size > 1])
  }
})

test('an object of a kind of its own is JSON only if it has fields', () => {
  const tagged = (fields: object) => ({ ...fields, [Symbol.toStringTag]: 'Point' })
  assert.is(toJsonText(tagged({ x: 1 })), '{"x":1}')
  assert.throws(() => toJsonText(tagged({})), /is a Point/)
})

test('a request is not answered once its signal has fired', async () => {
  const model = answer(() => [text('Too late'), end()])
  for (const input of [[text('Hi')], requestFrames({ messages: [], params: {} })]) {
    assert.is((await collect(model(input, { signal: AbortSignal.abort() }))).reason, 'aborted')
  }
})

test('a citation follows a passage that was edited, and loses one that was replaced', () => {
  const before = 'one two three four five six'
  const source = { url: 'https://example.com', text: before, start: 0, end: before.length }
  const wordsIn = (after: string) => moveCitations([source], before, after)[0]!.text
  assert.is(wordsIn('one two 3 four five six'), 'one two 3 four five six')
  assert.is(wordsIn('one a b c d e'), undefined)
})

test('a citation of words that were not there is placed if they now are', () => {
  const [moved] = moveCitations([{ text: 'new', start: 0 }], 'old', 'a new')
  assert.equal(moved, { text: 'new', start: 2, end: 5 })
})

test.run()
