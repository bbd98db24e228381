import {
  answer,
  error,
  fallback,
  requestFrames,
  systemBlocks,
  tool,
  withInfo,
  wrap,
  type ModelFacts,
  type Params,
  type Stage,
} from 'it-harness'
import { extract, generateObject } from 'it-harness/harnesses'
import { assertLaws, checkStage, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { suite } from '../../support/suite.ts'

const test = suite('the mode of extract')

const schema = z.object({ weight: z.number().describe('In grams') })
const JSON_REPLY = '{"weight":5}'
const weigh = tool({ name: 'weigh', inputSchema: {}, execute: () => '5 g' })
const having = (facts: ModelFacts, model: Stage) => withInfo(model, { provider: 'p', model: 'm', ...facts })
const modeOf = ({ outputSchema, tools }: Params) =>
  outputSchema ? 'native' : tools?.some(({ name }) => name === 'final_answer') ? 'tool' : 'prompt'

test("follows the model's facts and the request", async () => {
  const grammar = { structuredOutput: true, outputSchemaExcludesTools: true }
  for (const [facts, options, mode] of [
    [grammar, {}, 'native'],
    [grammar, { tools: [weigh] }, 'tool'],
    [grammar, { tools: [weigh], mode: 'native' }, 'native'],
    [{ structuredOutput: true }, { tools: [weigh] }, 'native'],
    [{ forcedToolChoice: false }, {}, 'prompt'],
    [{ forcedToolChoice: 'without_thinking' }, {}, 'tool'],
    [{ forcedToolChoice: 'without_thinking' }, { settings: { reasoning: { effort: 'low' } } }, 'prompt'],
  ] as [ModelFacts, object, string][]) {
    const model = scripted(JSON_REPLY)
    const { output } = await extract({ model: having(facts, model), schema, ...options }).run('Go')
    assert.equal([output, modeOf(model.requests[0]!.params)], [{ weight: 5 }, mode], JSON.stringify(facts))
  }
})

test('a model whose server hides the schema is shown it, with its descriptions', async () => {
  for (const outputSchemaHidden of [true, false]) {
    const model = scripted(JSON_REPLY)
    const facts = { structuredOutput: true, outputSchemaHidden }
    await generateObject('Go', { model: having(facts, model), schema, description: 'The parcel' })
    const { system, outputSchema } = model.requests[0]!.params
    assert.ok(outputSchema)
    assert.is(/The parcel.*In grams/.test(JSON.stringify(systemBlocks(system))), outputSchemaHidden)
  }
})

test('the mode suits a fallback too', async () => {
  const local = scripted(() => JSON_REPLY)
  const spare = having({ structuredOutput: true, outputSchemaExcludesTools: true, outputSchemaHidden: true }, local)
  const down = having(
    { structuredOutput: true },
    scripted(() => ({ error: { kind: 'auth' } })),
  )
  for (const tools of [[weigh], []]) await extract({ model: wrap(down, fallback(spare)), schema, tools }).run('Go')
  assert.equal(
    local.requests.map(({ params }) => [modeOf(params), /In grams/.test(JSON.stringify(params.system))]),
    [
      ['tool', false],
      ['native', true],
    ],
  )
})

function refusing(causes: Record<string, string>, asked: string[] = []) {
  const model = scripted(() => JSON_REPLY)
  const service = answer((request, run) => {
    asked.push(modeOf(request.params))
    const cause = causes[modeOf(request.params)]
    if (!cause) return model(requestFrames(request), run)
    return [
      error({ message: 'No', source: 'p', kind: 'invalid_request', retryable: false, refusal: { cause } as never }),
    ]
  })
  return extract({ model: having({ structuredOutput: true }, service), schema })
}

test('a mode that the service refuses gives way to the next, and is not paid for again', async () => {
  const asked: string[] = []
  const parcels = refusing({ native: 'output_schema', tool: 'tools' }, asked)
  for (const _ of [1, 2]) assert.equal((await parcels.run('Go')).output, { weight: 5 })
  assert.equal(asked, ['native', 'tool', 'prompt', 'prompt'])
})

test('a refusal that no mode avoids is the error, and teaches nothing', async () => {
  const asked: string[] = []
  const causes: Record<string, string> = { native: 'schema', tool: 'schema', prompt: 'schema' }
  const parcels = refusing(causes, asked)
  assert.is((await parcels.run('Go')).reason, 'error')
  delete causes.native
  await parcels.run('Go')
  assert.is(asked.at(-1), 'native')
})

test('keeps the laws while it changes mode', () =>
  assertLaws(checkStage(refusing({ native: 'output_schema' }), { breaks: { 3: 'It remembers a refusal' } })))

test('a long number is never rounded: it keeps its digits as a string, or the answer is refused', async () => {
  const id = '7300000000000000123'
  for (const reply of [`So: {"id": ${id}}`, { calls: [{ name: 'final_answer', malformed: `{"id":${id}}` }] }]) {
    const read = (field: z.ZodType) =>
      extract({ model: scripted(reply), schema: z.object({ id: field }), maxAttempts: 1 }).run('Go')
    for (const field of [z.string(), z.unknown()]) assert.equal((await read(field)).output, { id })
    for (const field of [z.number(), z.coerce.number()]) assert.match((await read(field)).error!.message, 'rounding')
  }
})

test.run()
