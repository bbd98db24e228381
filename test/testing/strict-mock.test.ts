import Anthropic from '@anthropic-ai/sdk'
import { collect, promptFrames, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { resolveModel } from 'it-harness/models'
import { memorySessions } from 'it-harness/sessions'
import { mockProvider, type MockProvider } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('a strict mockProvider')

const user = (content: string) => ({ role: 'user' as const, content })

async function post(provider: MockProvider, path: string, body: object, host = 'mock.invalid') {
  const init = { method: 'POST', body: JSON.stringify({ model: 'm', stream: true, ...body }) }
  const response = await provider.fetch(`https://${host}/v1/${path}`, init)
  const text = await response.text()
  return { status: response.status, text, error: response.ok ? undefined : JSON.parse(text).error }
}

test('is opt-in, answers in the words of the service, and uses up no reply', async () => {
  const tools = [
    { type: 'function', name: 'tag', parameters: { type: 'object', properties: { a: { type: 'array' } } } },
  ]
  assert.is((await post(mockProvider('Fine.'), 'responses', { input: 'Hi', tools })).status, 200)

  const provider = mockProvider('Fine.').strict()
  const { status, error } = await post(provider, 'responses', { input: 'Hi', tools })
  assert.equal([status, error.code, error.param], [400, 'invalid_function_parameters', 'tools[0].parameters'])
  const unstored = [user('Hi'), { type: 'reasoning', id: 'rs_1', summary: [] }, { role: 'assistant', content: 'Yes' }]
  assert.is((await post(provider, 'responses', { input: unstored, store: false })).status, 404)
  assert.match((await post(provider, 'responses', { input: 'Hi' })).text, 'Fine.')
  assert.equal(
    provider.requests.map(({ refusals }) => refusals?.length),
    [1, 1, undefined],
  )
  assert.throws(() => provider.strict({ window: 9 } as never), /no option "window"/)
})

test('applies the rules of the provider at the URL', async () => {
  const provider = mockProvider(() => 'Fine.').strict()
  const body = {
    messages: [{ role: 'user', content: [{ type: 'image_url', image_url: { url: 'https://a.invalid' } }] }],
  }
  assert.is((await post(provider, 'chat/completions', body)).status, 200)
  assert.is((await post(provider, 'chat/completions', body, 'api.deepseek.com')).status, 400)
})

test('an adapter reads an outgrown window as an overflow, and the usage as the size of the prompt', async () => {
  for (const protocol of ['anthropic', 'chat', 'responses'] as const) {
    const { fetch } = mockProvider(() => 'Fine.').strict({ facts: { contextWindowSize: 1000 } })
    const model = resolveModel('openai/m', { protocol, apiKey: 'key', fetch, settings: { maxTokens: 100 } })
    const ask = (tokens: number) => collect(model(promptFrames('four'.repeat(tokens))))
    assert.is((await ask(900)).usage.inputTokens, 900)
    assert.is((await ask(1001)).error?.kind, 'context_overflow')
    assert.is((await ask(901)).error?.kind, protocol === 'chat' ? 'context_overflow' : undefined)
  }
})

test('a strict template wants the user and plain answers to take turns', async () => {
  const provider = mockProvider(() => 'Fine.').strict({ template: true })
  const call = {
    role: 'assistant',
    tool_calls: [{ id: 'a', type: 'function', function: { name: 'add', arguments: '{}' } }],
  }
  const step = [user('Add'), call, { role: 'tool', tool_call_id: 'a', content: '3' }]
  const send = (...messages: object[]) => post(provider, 'chat/completions', { messages })
  assert.is((await send(...step, { role: 'assistant', content: '3' }, user('More'))).status, 200)
  for (const messages of [
    [...step, user('More')],
    [user('One'), user('Two')],
  ]) {
    const { status, error } = await send(...messages)
    assert.equal([status, error.type], [500, 'server_error'])
    assert.match(error.message, /roles must alternate/)
  }
})

/** Each request goes to a new mock, as after a restart. */
function claude(messages: any[], more: object = {}, headers = {}) {
  const { fetch } = mockProvider({ reasoning: ['Hm', `m ${messages.length}`], text: 'Yes' }).strict()
  const request = { model: 'claude-sonnet-5-6', max_tokens: 99, system: 'Be brief.', messages, ...more }
  return new Anthropic({ apiKey: 'key', maxRetries: 0, fetch }).messages
    .stream(request, { headers })
    .finalMessage()
    .then(
      ({ content }) => ({ role: 'assistant', content: content as any[], refusal: undefined }),
      (thrown) => ({ role: 'assistant', content: [], refusal: thrown.error.error.message as string }),
    )
}

test('thinking is bound to the system prompt, the tools, the messages and the thinking before it', async () => {
  const history: any[] = [user('One')]
  for (const next of ['Two', 'Three', 'Four']) {
    history.push({ role: 'assistant', content: (await claude(history)).content }, user(next))
  }
  const unthought = (at: number) => history.with(at, { role: 'assistant', content: history[at].content.slice(1) })
  const marked = { role: 'user', content: [{ text: 'One', type: 'text', cache_control: { type: 'ephemeral' } }] }
  for (const messages of [history, unthought(1), unthought(5), history.with(0, marked)]) {
    assert.is((await claude(messages)).refusal, undefined)
  }

  const bound = (at: number) => new RegExp(`^messages.${at}.content.0: .*bound to a different conversation`)
  assert.match((await claude(history, { system: 'Be kind.' })).refusal!, bound(1))
  assert.match((await claude(history, { tools: [{ name: 'a', input_schema: { type: 'object' } }] })).refusal!, bound(1))
  assert.match((await claude(history.with(2, user('Other')))).refusal!, bound(3))
  assert.match((await claude(unthought(3))).refusal!, bound(5))
  const edited = {
    role: 'assistant',
    content: history[1].content.with(0, { ...history[1].content[0], thinking: 'No' }),
  }
  assert.match((await claude(history.with(1, edited))).refusal!, /Invalid `signature` in `thinking` block$/)
  assert.is((await claude(history, { system: 'Be kind.', model: 'claude-sonnet-4-6' })).refusal, undefined)

  const dropping = {
    system: 'Be kind.',
    thinking: { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } },
  }
  assert.match((await claude(history, dropping)).refusal!, /anthropic-beta/)
  assert.is(
    (await claude(history, dropping, { 'anthropic-beta': 'thinking-binding-controls-2026-08-01' })).refusal,
    undefined,
  )
})

test('an ordinary session with reasoning and tools is never refused', async () => {
  const tools = [tool({ name: 'look', inputSchema: { type: 'object' }, execute: () => 'A trunk.' })]
  for (const name of [
    'anthropic/claude-sonnet-5-6',
    'openai/gpt-5.6-sol',
    'deepseek/deepseek-v4-pro',
    'mistral/small',
  ]) {
    const provider = mockProvider(({ messages }) => ({
      reasoning: 'Hmm.',
      ...(messages.at(-1)!.role === 'user' ? { calls: [{ name: 'look' }] } : { text: 'Done.' }),
    })).strict()
    const model = resolveModel(name, { apiKey: 'key', fetch: provider.fetch })
    const bot = agent({ model, tools, system: 'Be brief.', sessions: memorySessions() })
    for (const words of ['One', 'Two', 'Three']) await bot.run(words, { session: 's' })
    assert.equal(
      provider.requests.map(({ refusals }) => refusals),
      Array.from({ length: 6 }),
      name,
    )
  }
})

test.run()
