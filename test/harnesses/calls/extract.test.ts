import { collect, compileSchema, stage, text, textOf, tool, withInfo, type Frame, type Stage } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { extract, partialObjects } from 'it-harness/harnesses'
import { openaiChat, openaiResponses } from 'it-harness/openai'
import { memorySessions } from 'it-harness/sessions'
import { scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { mockProvider } from '../../support/mock.ts'
import { suite } from '../../support/suite.ts'

const test = suite('extract')

const schema = z.object({ name: z.string(), age: z.number() })
const ADA = { name: 'Ada', age: 36 }
const json = JSON.stringify(ADA)
const answering = (input: unknown): Reply => ({ calls: [{ name: 'final_answer', input }] })
const native = (model: Stage) => withInfo(model, { provider: 'p', model: 'm', structuredOutput: true })
const lookUp = tool({ name: 'look_up', inputSchema: {}, execute: () => 'Ada is 36' })

test('uses the native mode of a model that has one', async () => {
  const model = scripted(json)
  const { output } = await extract({ model: native(model), schema }).run('Who?')
  assert.is(output?.name.toUpperCase(), 'ADA')
  const { outputSchema, tools } = model.requests[0]!.params
  assert.equal([outputSchema?.schema.required, tools], [['name', 'age'], undefined])
})

test('otherwise forces a tool, and leaves an ordinary answer in the conversation', async () => {
  const model = scripted(answering(ADA), answering({ name: 'Bob', age: 1 }))
  const people = extract({ model, schema, sessions: memorySessions() })
  const { output, reason, pending, messages } = await people.run('Who?', { session: 's' })
  assert.equal([output, reason, pending], [ADA, 'end', undefined])
  assert.equal(messages, [{ role: 'assistant', content: [{ type: 'text', text: json }] }])
  assert.equal(model.requests[0]?.params.toolChoice, { name: 'final_answer' })
  assert.is((await people.run('And?', { session: 's' })).output?.name, 'Bob')
})

test('the call is the answer, whatever the words before it hold', async () => {
  const model = scripted({ text: '```json\n{"name":"Draft","age":1}\n```\nOr {"name":', ...answering(ADA) })
  assert.equal((await extract({ model, schema }).run('Who?')).output, ADA)
})

test('with tools, the answer comes last, and one given beside a call is not final', async () => {
  const early = { calls: [{ name: 'final_answer', input: { name: 'Guess', age: 0 } }, { name: 'look_up' }] }
  const model = scripted(early, answering(ADA))
  const { output, iterations } = await extract({ model, schema, tools: [lookUp] }).run('Who?')
  assert.equal([output, iterations, model.requests[0]?.params.toolChoice], [ADA, 2, 'required'])
})

test('asks again with the errors, counts every attempt, and keeps only the good answer', async () => {
  const usage = { inputTokens: 1, outputTokens: 1 }
  const model = scripted({ ...answering({ name: 'Ada' }), usage }, { ...answering(ADA), usage })
  const result = await extract({ model, schema }).run('Who?')
  const [, said, told] = model.requests[1]!.messages.map(textOf)
  assert.is(said, '{"name":"Ada"}')
  assert.match(told!, /- age: .*expected number/)
  assert.equal([result.output, result.messages.length, result.usage.outputTokens], [ADA, 1, 2])
})

test('gives a cut-off answer more room, and repairs a malformed call that is whole', async () => {
  const cut = { calls: [{ name: 'final_answer', malformed: '{"name":"Ada","age":3' }], reason: 'max_tokens' }
  const model = scripted(cut, { calls: [{ name: 'final_answer', malformed: "{name:'Ada',age:36}" }] })
  const { output } = await extract({ model, schema, settings: { maxTokens: 10 } }).run('Who?')
  assert.equal([output, model.requests[1]?.params.maxTokens, model.requests[1]?.messages.length], [ADA, 20, 1])
})

test('gives up after 3 attempts, and at once on a refusal', async () => {
  const model = scripted(() => 'No idea')
  const { reason, error, output, messages } = await extract({ model, schema }).run('Who?')
  assert.equal(
    [reason, error?.kind, output, messages, model.requests.length],
    ['error', 'unusable_reply', undefined, [], 3],
  )
  assert.is(
    (await extract({ model: scripted({ text: 'No.', reason: 'refusal' }), schema }).run('Who?')).reason,
    'refusal',
  )
})

test("a guard's stop is not an answer to ask for again", async () => {
  const model = scripted({ text: json, reason: 'budget' })
  const { reason, output } = await extract({ model, schema }).run('Who?')
  assert.equal([reason, output, model.requests.length], ['budget', undefined, 1])
})

test('as a stage, its END carries the value', async () => {
  const people = extract<typeof ADA>({ model: scripted(json), schema: { type: 'object', required: ['age'] } })
  assert.equal((await collect(people([text('Who?')]))).output, ADA)
})

test('the references of a wrapped schema still lead to the same places', async () => {
  const model = scripted(answering({ value: [1, [2]] }))
  const nested = {
    type: 'array',
    items: { anyOf: [{ $ref: '#/$defs/n' }, { $ref: '#' }] },
    $defs: { n: { type: 'number' } },
  }
  assert.equal((await extract({ model, schema: nested }).run('Go')).output, [1, [2]])
  const sent = compileSchema(model.requests[0]!.params.tools![0]!.inputSchema)
  assert.is((await sent.validate({ value: [1, [2]] })).problems, undefined)
  assert.ok((await sent.validate({ value: [['x']] })).problems)
})

for (const adapter of [anthropic, openaiChat, openaiResponses]) {
  test(`works over ${adapter.name} in each mode`, async () => {
    const optional = schema.extend({ note: z.string().optional() })
    for (const mode of [undefined, 'tool', 'prompt'] as const) {
      const reply = (value: unknown) => (mode === 'tool' ? answering(value) : JSON.stringify(value))
      const { fetch, requests } = mockProvider(
        { calls: [{ name: 'look_up' }] },
        reply({}),
        reply({ ...ADA, note: null }),
      )
      const model = adapter({ model: 'm', apiKey: 'k', fetch })
      const result = await extract({ model, schema: optional, tools: [lookUp], mode }).run('Who?')
      assert.equal([result.error, result.output], [undefined, ADA])
      assert.match(JSON.stringify(requests[2]?.body), /required\\?":\[\\?"name/)
    }
  })
}

async function partialsOf(values: AsyncIterable<unknown>) {
  const seen: unknown[] = []
  for await (const value of values) seen.push(structuredClone(value))
  return seen
}

test('partial objects grow, and start again after a retry', async () => {
  const model = scripted({ text: '{"name":"Bo', cut: true }, ['Sure: {"name":"A', 'da","age"', ':36} Done.'])
  const run = extract({ model, schema, retry: { baseDelayMs: 0 } }).run('Who?')
  const seen = await partialsOf(partialObjects(run))
  assert.equal(seen, [{ name: 'Bo' }, { name: 'A' }, { name: 'Ada' }, ADA])
  assert.equal((await run).output, ADA)
})

test('partials are unwrapped, show what the stages made, and outlive bad JSON', async () => {
  const model = scripted(['{oops', ' more'], ['{"value":["a', '","b"]}'])
  const shout = stage({ TEXT: ({ content }) => text(content.text.replace(/(?<=")[ab]/, (each) => each.toUpperCase())) })
  const run = extract({ model, schema: z.array(z.string()), stages: [shout] }).run('Go')
  assert.equal(await partialsOf(partialObjects(run)), [['A'], ['A', 'B']])
})

test('leaving the partials stops the run', async () => {
  const run = extract({ model: scripted({ text: '{"name":"A', hang: true }), schema }).run('Who?')
  for await (const part of partialObjects(run)) if (part.name === 'A') break
  assert.is((await run).reason, 'aborted')
})

test('the frames of an answer are linear in its length', async () => {
  async function bytes(items: number) {
    const pieces = ['{"value":[0', ...Array.from({ length: items }, () => ',1234567'), ']}']
    const frames: Frame[] = []
    for await (const frame of extract({ model: scripted(pieces), schema: z.array(z.number()) }).run('Go'))
      frames.push(frame)
    return JSON.stringify(frames).length
  }
  assert.ok((await bytes(1000)) < 10.1 * (await bytes(100)))
})

test('mistakes are named where it is built', () => {
  const model = scripted()
  assert.throws(() => extract({ model } as never), /A schema must be/)
  assert.throws(() => extract({ model, schema, mode: 'json' as never }), /mode must be one of/)
  assert.throws(() => extract({ model, schema, tools: [lookUp], name: 'look_up' }), /A tool is named look_up/)
})

test.run()
