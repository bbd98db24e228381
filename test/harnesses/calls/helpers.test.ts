import { HarnessError, textOf, tool, wrap } from 'it-harness'
import { generateJsonMessage, generateMessage, generateObject, generateText, invoke } from 'it-harness/harnesses'
import { observe, type ObservedEvent } from 'it-harness/observe'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { suite } from '../../support/suite.ts'

const test = suite('one-call helpers')

const schema = z.object({ n: z.number() })
const usage = { inputTokens: 2, outputTokens: 1 }
const HELPERS = [
  generateText,
  generateMessage,
  generateObject,
  generateJsonMessage,
  invoke,
] as (typeof generateObject)[]
const thrownBy = (work: Promise<unknown>) =>
  work.then(
    () => assert.unreachable('It resolved'),
    (thrown: unknown) => thrown,
  )

function observed() {
  const events: ObservedEvent[] = []
  return { events, observer: observe((event) => events.push(event)) }
}

test('give text, a message, an object, or a message of JSON', async () => {
  const model = scripted(() => ({ reasoning: 'Hm', text: 'It is {"n": "1"}' }))
  assert.is(await generateText('Go', { model, system: 'Be brief.' }), 'It is {"n": "1"}')
  assert.equal(model.requests[0]?.params, { system: [{ type: 'text', text: 'Be brief.' }] })
  const { content } = await generateMessage([{ role: 'user', content: 'Go' }], { model })
  assert.equal(
    content.map(({ type }) => type),
    ['reasoning', 'text'],
  )
  assert.is((await generateObject('Go', { model, schema })).n.toFixed(1), '1.0')
  assert.equal(await generateJsonMessage('Go', { model, schema }), {
    role: 'assistant',
    content: [{ type: 'text', text: '{"n":1}' }],
  })
})

test("a value is what the schema's transform makes", async () => {
  const dated = z.object({ at: z.string().transform((each) => new Date(each)) })
  assert.is((await generateObject('Go', { model: scripted('{"at":"2020-01-02"}'), schema: dated })).at.getUTCDate(), 2)
})

test('a filter forces a retry, and its words reach the model', async () => {
  const replies = () => scripted('{"n":1}', '{"n":2}')
  assert.is(await generateText('Go', { model: replies(), filter: (text) => text.includes('2') }), '{"n":2}')
  assert.is(
    textOf(await generateMessage('Go', { model: replies(), filter: (each) => textOf(each).includes('2') })),
    '{"n":2}',
  )
  assert.is(textOf(await generateJsonMessage('Go', { model: replies(), schema, filter: ({ n }) => n > 1 })), '{"n":2}')
  const model = replies()
  assert.equal(await generateObject('Go', { model, schema, filter: async ({ n }) => n > 1 || 'Too small.' }), { n: 2 })
  assert.match(textOf(model.requests[1]!.messages.at(-1)!), 'Too small.')
})

test('what gives no answer rejects, with its kind and all its usage', async () => {
  for (const [reply, kind, calls] of [
    [{ text: ' ' }, 'unusable_reply', 3],
    [{ text: 'No.', reason: 'refusal' }, 'refusal', 1],
    [{ error: { kind: 'overloaded' } }, 'overloaded', 8],
  ] as const) {
    for (const helper of HELPERS.slice(0, 4)) {
      const model = scripted(() => ({ ...reply, usage }))
      const thrown = await thrownBy(helper('Go', { model, schema, retry: { baseDelayMs: 0 } }))
      assert.ok(thrown instanceof HarnessError)
      assert.equal([thrown.content.kind, thrown.content.usage?.outputTokens], [kind, calls])
    }
  }
})

test('labels and diagnostics reach observers', async () => {
  for (const helper of HELPERS.slice(0, 4)) {
    const { events, observer } = observed()
    await helper('Go', { model: scripted('', '{"n":1}'), schema, label: 'count', extensions: [observer] })
    assert.equal(
      events.map((event) => `${event.type} ${'label' in event && event.label}`),
      ['request', 'response', 'diagnostic', 'request', 'response'].map((each) => `llm.${each} count`),
    )
  }
})

test('invoke makes one call, and runs no tool', async () => {
  const find = tool({ name: 'find', inputSchema: {}, execute: () => assert.unreachable('It ran') })
  for (const name of ['find', 'unknown']) {
    const model = scripted({ text: 'Looking', calls: [{ name, input: { q: 1 } }], usage })
    assert.equal(await invoke([{ role: 'user', content: 'Go' }], { model, tools: [find] }), {
      text: 'Looking',
      toolCalls: [{ id: 'call_1', name, input: { q: 1 } }],
      stopReason: 'tool_use',
      usage,
    })
    assert.equal(model.requests[0]?.params.tools, [{ name: 'find', inputSchema: {} }])
  }
  for (const reason of ['pause', 'refusal', 'max_tokens']) {
    assert.is((await invoke('Go', { model: scripted({ text: 'Hm', reason }) })).stopReason, reason)
  }
})

test('invoke names a call that has no result', async () => {
  const open = { role: 'assistant', content: [{ type: 'tool_call', id: 'c7', name: 'find', input: {} }] } as never
  assert.match(String(await thrownBy(invoke(['Go', open], { model: scripted() }))), 'no result: c7')
})

test('a call of the wrong shape is named', async () => {
  const model = scripted()
  for (const helper of HELPERS) {
    assert.match(
      String(await thrownBy(helper({ model } as never, undefined as never))),
      `${helper.name}(prompt, { model })`,
    )
  }
  assert.match(String(await thrownBy(generateText('Go', { model, tools: [] } as never))), 'takes no tools')
})

test('on abort each rejects with the reason itself', async () => {
  for (const helper of HELPERS) {
    const { events, observer } = observed()
    const controller = new AbortController()
    const reason = { why: 'Mine' }
    const inner = scripted(() => (setImmediate(() => controller.abort(reason)), { text: 'Hal', hang: true }))
    const model = wrap(inner, observer.modelLayer)
    assert.is(await thrownBy(helper('Go', { model, schema, signal: controller.signal })), reason)
    assert.is((events[1] as ObservedEvent<'llm.error'>).error, reason)
  }
})

test('with a signal that has fired, each emits no event and sends nothing', async () => {
  for (const helper of HELPERS) {
    const { events, observer } = observed()
    const inner = scripted('Never')
    const signal = AbortSignal.abort('Too late')
    assert.is(await thrownBy(helper('Go', { model: wrap(inner, observer.modelLayer), schema, signal })), 'Too late')
    assert.equal([events, inner.requests], [[], []])
  }
})

test('invoke describes a Standard Schema to the model as JSON Schema', async () => {
  const model = scripted('Hi')
  await invoke('Go', { model, tools: [{ name: 'count', inputSchema: schema }] })
  assert.equal(model.requests[0]!.params.tools![0]!.inputSchema.properties, { n: { type: 'number' } })
})

test.run()
