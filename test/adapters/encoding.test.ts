import { collect, mapRequest, requestFrames, tool, wrap, type Message } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { registerProvider, resolveModel } from 'it-harness/models'
import * as assert from 'uvu/assert'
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

test.run()
