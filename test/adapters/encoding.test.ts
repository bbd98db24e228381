import fc from 'fast-check'
import { collect, mapRequest, requestFrames, tool, wrap, type Message } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { registerProvider, resolveModel } from 'it-harness/models'
import * as assert from 'uvu/assert'
import { providers } from '../../src/adapters/providers.ts'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('messages that are encoded once')

const MODELS = ['anthropic/claude-sonnet-4-6', 'xai/grok-4', 'openai/gpt-4.1', 'gemini/gemini-2.5-flash']
const tools = [tool({ name: 'look', inputSchema: { type: 'object' }, execute: () => 'SEEN' })]
const step = { calls: [{ name: 'look', input: { at: 'HERE' } }] }

for (const name of MODELS) {
  test(`${name}: a change to an old message is obeyed, as a copy or in place`, async () => {
    const provider = mockProvider(step, step, () => 'Done.')
    const model = resolveModel(name, { apiKey: 'any', fetch: provider.fetch })
    const first = { role: 'user', content: [{ type: 'text', text: 'FIRST' }] } satisfies Message
    const messages = [first, ...(await agent({ model, tools }).run(first)).messages, structuredClone(first)]
    const sent = async (stage = model) => {
      await collect(stage(requestFrames({ messages, params: { tools } })))
      return JSON.stringify(provider.requests.at(-1)!.body)
    }
    const before = await sent()
    const copying = mapRequest((request) => ({
      ...request,
      messages: request.messages.with(0, { ...first, content: [{ type: 'text', text: 'COPY' }] }),
    }))
    assert.is(await sent(wrap(model, copying)), before.replace('FIRST', 'COPY'))
    assert.is(await sent(), before)

    first.content[0]!.text = 'EDITED'
    Object.assign((messages[1]!.content[0] as { input: object }).input, { at: 'THERE' })
    Object.assign(messages[2]!.content[0]!, { output: 'HEARD' })
    assert.is(await sent(), before.replace('FIRST', 'EDITED').replace('HERE', 'THERE').replace('SEEN', 'HEARD'))
  })
}

test('thinking that is bound to a message is left out once that message is edited in place', async () => {
  const provider = mockProvider({ ...step, reasoning: 'THOUGHT' }, () => 'Done.')
  const model = resolveModel('anthropic/claude-sonnet-5-6', { apiKey: 'any', fetch: provider.fetch })
  const first = { role: 'user', content: [{ type: 'text', text: 'FIRST' }] } satisfies Message
  const messages = [first, ...(await agent({ model, tools, cache: false }).run(first)).messages, structuredClone(first)]
  async function sendsThought() {
    assert.is((await collect(model(requestFrames({ messages, params: { tools } })))).error, undefined)
    return JSON.stringify(provider.requests.at(-1)!.body).includes('THOUGHT')
  }
  assert.is(await sendsThought(), true)
  first.content[0]!.text = 'EDITED'
  assert.is(await sendsThought(), false)
})

test("a provider's edit of a body in place does not pile up over the rounds", async () => {
  const provider = mockProvider(step, step, 'Done.')
  registerProvider('editing', {
    protocol: 'chat',
    baseURL: 'http://127.0.0.1:9/v1',
    keyless: true,
    editBody(body) {
      ;(body.messages as { content: string }[])[0]!.content += '!'
      return body
    },
  })
  await agent({ model: resolveModel('editing/any', { fetch: provider.fetch }), tools }).run('Hi')
  assert.equal(
    provider.requests.map(({ body }) => body.messages[0].content),
    ['Hi!', 'Hi!', 'Hi!'],
  )
})

test('a conversation that is sent step by step is written as it would be all at once', async () => {
  const call = fc.record({
    type: fc.constant('tool_call'),
    id: fc.constantFrom('a', 'b', 'c d'),
    name: fc.constantFrom('look', 'a.b'),
    input: fc.constant({}),
  })
  const words = fc.record({ type: fc.constant('text'), text: fc.constantFrom('Hi', ' ', 'So ') })
  const picture = fc.constant({ type: 'image', mediaType: 'image/png', data: 'iVBORw0KGgo=' })
  const origin = { provider: 'anthropic', model: 'claude-sonnet-4-6' }
  const thought = fc
    .constantFrom(
      { type: 'thinking', signature: 's' },
      { type: 'server_tool_use', id: 'h' },
      { type: 'web_search_tool_result', tool_use_id: 'h' },
    )
    .map((block) => ({ type: 'reasoning', text: '', origin, opaque: { block } }))
  const result = call.chain(({ id, name }) =>
    fc
      .oneof(fc.constant('ok'), fc.array(picture, { maxLength: 1 }))
      .map((output) => ({ type: 'tool_result', id, name, output })),
  )
  const some = <Block>(block: fc.Arbitrary<Block>) => fc.array(block, { minLength: 1, maxLength: 3 })
  const message = fc.oneof(
    fc.record({ role: fc.constant('user'), content: some(fc.oneof(words, picture)) }),
    fc.record({
      role: fc.constant('assistant'),
      content: some(fc.oneof(words, call, thought)),
      interrupted: fc.constantFrom(false, false, true),
    }),
    fc.record({ role: fc.constant('tool'), content: some(result) }),
  )
  const property = fc.asyncProperty(
    fc.constantFrom(...MODELS),
    fc.array(message, { minLength: 6, maxLength: 12 }),
    async (name, given) => {
      const messages = given as Message[]
      const bodies: unknown[] = []
      const fetch = async (_: unknown, init?: RequestInit) => (
        bodies.push(init!.body),
        new Response('{}', { status: 400 })
      )
      const [provider, model] = name.split('/') as [string, string]
      // A provider that edits its bodies gets each one whole.
      registerProvider('whole', { ...providers.get(provider)!, editBody: (body) => body })
      const [stepwise, whole] = [provider, 'whole'].map((each) =>
        resolveModel(`${each}/${model}`, { apiKey: 'any', fetch }),
      )
      for (let length = 1; length <= messages.length; length++)
        await collect(stepwise!(requestFrames({ messages: messages.slice(0, length), params: {} })))
      const last = bodies.splice(0).at(-1)
      const renamed = JSON.parse(JSON.stringify(messages).replaceAll(`"provider":"${provider}"`, '"provider":"whole"'))
      await collect(whole!(requestFrames({ messages: renamed, params: {} })))
      if (bodies.length > 0) assert.is(last, bodies[0])
    },
  )
  await fc.assert(property, { seed: 3, numRuns: Number(process.env.ENCODING_RUNS ?? 40) })
})

test.run()
