import { collect, escalate, reask, text, wrap } from 'it-harness'
import { agent, extract, generateObject } from 'it-harness/harnesses'
import { catalogue, type ModelConfig } from 'it-harness/models'
import { assertLaws, checkStage, scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('unusable replies and fallbacks')

const schema = { type: 'object', required: ['n'] }
const GOOD = '{"n":1}'
const DOWN: Reply = { error: { kind: 'overloaded' } }

/** Each model repeats its last reply, and falls back to the next. */
function setUp(replies: Record<string, Reply[]>, config: Partial<ModelConfig> = {}) {
  const asked: string[] = []
  const aliases = Object.keys(replies)
  const build = ({ alias }: ModelConfig) =>
    scripted(() => {
      asked.push(alias)
      return replies[alias]![asked.filter((each) => each === alias).length - 1] ?? replies[alias]!.at(-1)!
    })
  const shared = { model: 'p/m', retry: { baseDelayMs: 0 }, ...config }
  const configs = aliases.map((alias, at) => ({ alias, fallback: aliases[at + 1], ...shared }))
  return { model: catalogue(configs, { build }).model('a'), order: () => asked.join('') }
}

test('errors and unusable replies count together, and the last model gets its own attempts', async () => {
  for (const [replies, config, expected] of [
    [{ a: ['No'], b: [GOOD] }, {}, 'aaab'],
    [{ a: ['No', DOWN, 'No'], b: [GOOD] }, {}, 'aaab'],
    [{ a: ['No', 'No', DOWN], b: ['No', 'No', GOOD] }, {}, 'aaabbb'],
    [{ a: ['No'], b: ['No'], c: [GOOD] }, { fallbackAfter: 2 }, 'aabbc'],
    [{ a: ['No'], b: [GOOD] }, { maxTokensCap: 100 }, 'aaab'],
    [{ a: [{ reasoning: 'Hm', reason: 'max_tokens' }], b: [GOOD] }, { maxTokensCap: 100, fallbackAfter: 2 }, 'aab'],
  ] as [Record<string, Reply[]>, Partial<ModelConfig>, string][]) {
    const { model, order } = setUp(replies, config)
    assert.equal([await generateObject('Go', { model, schema }), order()], [{ n: 1 }, expected])
  }
})

test("an agent's empty replies count too", async () => {
  for (const [replies, text, expected] of [
    [{ a: [''], b: ['Yes.'] }, 'Yes.', 'aaab'],
    [{ a: [{ reason: 'tool_use' }, DOWN, { reasoning: 'Hm' }], b: ['Yes.'] }, 'Yes.', 'aaab'],
    [{ a: [''], b: [''] }, '', 'aaabbb'],
  ] as [Record<string, Reply[]>, string, string][]) {
    const { model, order } = setUp(replies)
    assert.equal([(await agent({ model }).run('Go')).text, order()], [text, expected])
  }
})

test('the attempts end, and a stated maxAttempts is the total', async () => {
  for (const [maxAttempts, fallbackAfter, expected] of [
    [undefined, 3, 'aaabbb'],
    [4, 3, 'aaab'],
    [undefined, Infinity, 'aaa'],
  ] as const) {
    const { model, order } = setUp({ a: ['No'], b: ['No'] }, { fallbackAfter })
    const { error } = await extract({ model, schema, maxAttempts }).run('Go')
    assert.equal([error?.kind, order()], ['unusable_reply', expected])
  }
})

test('each request starts with the first model, by hand and through another reask too', async () => {
  const { model, order } = setUp({ a: ['No'], b: ['Yes'] }, { fallbackAfter: 1 })
  const judged = wrap(
    model,
    reask((reply) => (reply.text === 'No' ? { problem: 'Say yes.' } : undefined)),
    escalate(),
  )
  for (const _ of [1, 2]) assert.is((await collect(judged([text('Go')]))).text, 'Yes')
  assert.is(order(), 'abab')
})

test('keeps the laws', () => {
  const configs = [
    { alias: 'a', model: 'p/a', fallback: 'b', fallbackAfter: 1 },
    { alias: 'b', model: 'p/b' },
  ]
  const models = catalogue(configs, { build: ({ alias }) => scripted(() => (alias === 'a' ? 'No' : GOOD)) })
  return assertLaws(checkStage(extract({ model: models.model('a'), schema })))
})

test.run()
