import { abort, collect, error, event, reasoning, reset, text, thinkTags, wrap } from 'it-harness'
import { assertLaws, checkLayer } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { irrevocable } from '../../src/serve/views.ts'
import { suite } from '../support/suite.ts'
import { ENDED, framesOf, resultsOf } from './replies.ts'

const test = suite('thinkTags')

test('parts thoughts from the answer, however the text is split', async () => {
  for (const [reply, thoughts, said, options] of [
    ['\n<think>\nHm.</think>\n\nYes.', 'Hm.', 'Yes.'],
    ['<think>\r\n\r\n</think>\r\n\r\n  indented', '', '  indented'],
    ['<think>Never closed </thi', 'Never closed </thi', ''],
    ['<think>Is `</think>` a tag?</think>Yes, <think>x</think>.', 'Is `</think>` a tag?', 'Yes, <think>x</think>.'],
    ['The template opened it.\n</think>\n\nYes.', 'The template opened it.\n', 'Yes.'],
    ['About `<think>`, then.</think>Yes.', 'About `<think>`, then.', 'Yes.'],
    ['</think>Yes.', '', 'Yes.'],
    ['Hm.</think>Yes.', 'Hm.', 'Yes.', { opened: true }],
    ['<think>Hm.</think>Yes.', 'Hm.', 'Yes.', { opened: true }],
    ['Hm.</think>Yes.', '', 'Hm.</think>Yes.', { opened: false }],
    ['<plan>Hm.</plan>Yes.', 'Hm.', 'Yes.', { tag: 'plan' }],
  ] as const) {
    for (const result of await resultsOf(thinkTags(options), reply)) {
      assert.equal([result.reasoning, result.text], [thoughts, said], reply)
    }
  }
})

test('leaves an answer that shows the tags as it is', async () => {
  for (const reply of [
    'Models write <think>their thoughts</think> first.',
    'Like so:\n<think>\nHm.\n</think>\nYes.',
    'It ends with </think> or "</think>" or `x</think>`.',
    '```\nHm.\n</think>\n```',
    '  <thinker> <',
    '{"text": "Hm.</think>"}',
  ]) {
    for (const result of await resultsOf(thinkTags(), reply)) assert.equal([result.reasoning, result.text], ['', reply])
  }
})

test('holds back only what may be a tag', async () => {
  const tick = event('tick')
  const frames = await framesOf(thinkTags(), ['<think>a <', tick, 'b</th', tick, 'ink>c <th', tick])
  assert.equal(frames, [reasoning('a '), tick, reasoning('<b'), tick, text('c <th'), tick])
})

test('a template that opens the tag needs no RESET once that is stated, and a reply without thoughts stays text', async () => {
  const layer = thinkTags({ opened: true })
  assert.equal(await framesOf(layer, ['Hm.', '</think>Yes.']), [reasoning('Hm.'), text('Yes.')])
  assert.equal(await framesOf(layer, [reasoning('Hm.'), 'Yes.']), [reasoning('Hm.'), text('Yes.')])
  assert.equal(await framesOf(layer, ['Yes.'], { reasoning: false }), [text('Yes.')])
})

test('what is held leaves at a cancel, a failure or a throw, and a RESET starts afresh', async () => {
  for (const ending of [abort(), error({ message: 'Lost', source: 'test' })]) {
    assert.equal(await framesOf(thinkTags(), [' <thi', ending]), [text(' '), text('<thi'), ending])
  }
  assert.is((await collect(await framesOf(thinkTags(), ['<think>a</', reset(), 'Yes.', ...ENDED]))).text, 'Yes.')

  const seen: unknown[] = []
  const throwing = async function* () {
    yield text('<thi')
    throw new Error('Lost')
  }
  try {
    for await (const frame of wrap(throwing, thinkTags())([text('Go')])) seen.push(frame)
  } catch (thrown) {
    seen.push((thrown as Error).message)
  }
  assert.equal(seen, [text('<thi'), 'Lost'])
})

test('a protocol that cannot retract still gets the answer after a closing tag alone', async () => {
  const frames = await framesOf(thinkTags(), ['Hm.', '</think>Yes.', ...ENDED])
  const { text: said, reason } = await collect(irrevocable(frames, {}))
  assert.equal([said, reason], ['Hm.Yes.', 'end'])
})

test('keeps the laws', () => assertLaws(checkLayer(thinkTags(), { replies: ['<think>a</think>b', 'a</think>b'] })))

test.run()
