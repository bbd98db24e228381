import Anthropic from '@anthropic-ai/sdk'
import { textOf } from 'it-harness'
import { mockProvider, type MockProvider, type Reply } from 'it-harness/testing'
import OpenAI from 'openai'
import * as assert from 'uvu/assert'
import { eventually, turns } from '../../src/testing/waiting.ts'
import { suite } from '../support/suite.ts'

const test = suite('mockProvider')

const user = { role: 'user', content: 'Hi' } as const
const usage = { inputTokens: 30, outputTokens: 7, cacheReadTokens: 20 }
const full: Reply = { reasoning: ['Hm', 'm.'], text: ['Hel', 'lo'], calls: [{ name: 'add', input: { a: 1 } }], usage }

type Connection = { fetch?: typeof fetch; baseURL?: string }
const options = (connection: Connection) => ({ apiKey: 'key', maxRetries: 0, ...connection })

/** Each SDK's own accumulator reads the stream. */
const clients = {
  async messages(connection: Connection) {
    const client = new Anthropic(options(connection))
    const reply = await client.messages.stream({ model: 'm', max_tokens: 9, messages: [user] }).finalMessage()
    return {
      text: reply.content.flatMap((block) => (block.type === 'text' ? block.text : [])).join(''),
      calls: reply.content.flatMap((block) => (block.type === 'tool_use' ? [[block.id, block.name, block.input]] : [])),
      tokens: [reply.usage.input_tokens + (reply.usage.cache_read_input_tokens ?? 0), reply.usage.output_tokens],
    }
  },
  async chat(connection: Connection) {
    const request = { model: 'm', messages: [user], stream_options: { include_usage: true } }
    const reply = await new OpenAI(options(connection)).chat.completions.stream(request).finalChatCompletion()
    const { content, tool_calls: calls = [] } = reply.choices[0]!.message
    return {
      text: content,
      calls: calls.map((call) => [call.id, call.function.name, JSON.parse(call.function.arguments)]),
      tokens: [reply.usage!.prompt_tokens, reply.usage!.completion_tokens],
    }
  },
  async responses(connection: Connection) {
    const reply = await new OpenAI(options(connection)).responses.stream({ model: 'm', input: [user] }).finalResponse()
    if (reply.status !== 'completed') throw new Error(reply.error?.message ?? reply.status)
    return {
      text: reply.output
        .flatMap((item) => (item.type === 'message' ? item.content : []))
        .map((part) => (part.type === 'output_text' ? part.text : ''))
        .join(''),
      calls: reply.output.flatMap((item) =>
        item.type === 'function_call' ? [[item.call_id, item.name, JSON.parse(item.arguments)]] : [],
      ),
      tokens: [reply.usage!.input_tokens, reply.usage!.output_tokens],
    }
  },
}

const failureOf = (work: Promise<unknown>) =>
  work.then(
    () => assert.unreachable('It should have failed'),
    (thrown) => thrown,
  )

for (const [protocol, ask] of Object.entries(clients)) {
  test(`${protocol}: the SDK reads a whole reply, by fetch and on loopback`, async () => {
    const provider = mockProvider(full, full)
    const server = await provider.listen()
    const expected = { text: 'Hello', calls: [['call_1', 'add', { a: 1 }]], tokens: [30, 7] }
    try {
      assert.equal(await ask({ fetch: provider.fetch }), expected)
      assert.equal(await ask({ baseURL: server.url }), expected)
    } finally {
      await server.close()
    }
    for (const request of provider.requests) {
      assert.equal([request.protocol, request.body.model, textOf(request.messages[0]!)], [protocol, 'm', 'Hi'])
      assert.is(request.headers.authorization, 'Bearer key')
    }
    assert.equal([provider.requests.length, provider.openConnections], [2, 0])
  })

  test(`${protocol}: errors, cuts and a script that ran out`, async () => {
    const provider = mockProvider(
      { error: { kind: 'rate_limit', retryAfterMs: 1500 } },
      { text: 'Hel', error: { kind: 'overloaded', message: 'Too busy' } },
      { text: 'Hel', cut: true },
      { text: 'Hel', cut: 'reset' },
    )
    const fail = () => failureOf(ask({ fetch: provider.fetch }))
    const limited = await fail()
    assert.equal([limited.status, limited.headers.get('retry-after')], [429, '2'])
    assert.match((await fail()).message, /Too busy/)
    assert.instance(await fail(), Error)
    assert.match((await fail()).message, /terminated|Connection/)
    assert.match((await fail()).message, /400.*ran out/)
    assert.is(provider.openConnections, 0)
  })
}

const post = (provider: MockProvider, path: string, body: object, signal?: AbortSignal) =>
  provider.fetch(`http://mock.invalid/v1/${path}`, {
    method: 'POST',
    body: JSON.stringify({ model: 'm', stream: true, max_tokens: 2000, ...body }),
    signal,
  })

const use = (id: string) => ({ role: 'assistant', content: [{ type: 'tool_use', id, name: 'add', input: {} }] })
const result = { type: 'tool_result', tool_use_id: 'a', content: '3' }
const marked = { type: 'text', text: 'x', cache_control: { type: 'ephemeral' } }
const chatCall = { role: 'assistant', tool_calls: [{ id: 'a', function: { name: 'add', arguments: '{}' } }] }
const item = { type: 'function_call', call_id: 'a', name: 'add', arguments: '{}' }
const thought = { type: 'reasoning', id: 'rs', summary: [] }

const refused: [string, object, RegExp][] = [
  ['messages', { messages: [] }, /no messages/],
  ['messages', { messages: [user], max_tokens: undefined }, /max_tokens/],
  ['messages', { messages: [user], stream: false }, /only streams/],
  ['messages', { messages: [user, use('a'), user] }, /no result: a/],
  ['messages', { messages: [{ role: 'user', content: [result] }] }, /answers no open call/],
  ['messages', { messages: [user, use('a'), { role: 'user', content: [marked, result] }] }, /come first/],
  ['messages', { messages: [user, use('a|b')] }, /does not match/],
  ['messages', { messages: [user, use('a'), { role: 'user', content: [result] }, use('a')] }, /unique/],
  ['messages', { messages: [{ role: 'user', content: ' ' }] }, /non-whitespace/],
  ['messages', { messages: [{ role: 'user', content: [] }] }, /non-empty/],
  [
    'messages',
    { system: [marked, marked], messages: [{ role: 'user', content: [marked, marked, marked] }] },
    /Found 5/,
  ],
  [
    'messages',
    { messages: [user, { role: 'assistant', content: [{ type: 'thinking', thinking: 'x' }] }] },
    /signature/,
  ],
  ['messages', { messages: [user], thinking: { type: 'enabled', budget_tokens: 2000 } }, /budget_tokens/],
  ['messages', { messages: [user], tools: [{ name: 'a.b' }] }, /tool name/],
  ['chat/completions', { messages: [user, chatCall] }, /no result: a/],
  ['chat/completions', { messages: [user, { role: 'tool', tool_call_id: 'a', content: '3' }] }, /no open call/],
  ['chat/completions', { messages: [user, { role: 'assistant', content: null }] }, /empty assistant/],
  ['chat/completions', { messages: [user], tools: [] }, /empty array/],
  ['responses', { input: [user, item, user] }, /no result: a/],
  ['responses', { input: [user, { type: 'function_call_output', call_id: 'a', output: '3' }] }, /no open call/],
  ['responses', { input: [user, thought, user] }, /item that followed/],
  ['responses', { input: [user, thought, item], store: false }, /not stored/],
  ['responses', { input: [user, { role: 'assistant', content: [{ type: 'input_text', text: 'x' }] }] }, /text part/],
]

test('refuses what real providers refuse, and uses up no reply', async () => {
  const provider = mockProvider('Fine.')
  for (const [path, body, problem] of refused) {
    const response = await post(provider, path, body)
    assert.is(response.status, 400, String(problem))
    assert.match(await response.text(), problem)
  }
  assert.is((await post(provider, 'embeddings', {})).status, 404)
  assert.match(await (await post(provider, 'messages', { messages: [user] })).text(), 'Fine.')
})

test('a script sees the same conversation over every protocol', async () => {
  const provider = mockProvider(() => 'ok')
  await post(provider, 'messages', { system: 'S', messages: [user, use('a'), { role: 'user', content: [result] }] })
  await post(provider, 'chat/completions', {
    messages: [{ role: 'developer', content: 'S' }, user, chatCall, { role: 'tool', tool_call_id: 'a', content: '3' }],
  })
  const output = { type: 'function_call_output', call_id: 'a', output: '3' }
  await post(provider, 'responses', { instructions: 'S', input: [user, item, output] })
  assert.is(provider.requests.length, 3)
  for (const { messages, params } of provider.requests) {
    assert.is(params.system, 'S')
    assert.equal(messages, [
      { role: 'user', content: [{ type: 'text', text: 'Hi' }] },
      { role: 'assistant', content: [{ type: 'tool_call', id: 'a', name: 'add', input: {} }] },
      { role: 'tool', content: [{ type: 'tool_result', id: 'a', name: 'add', output: '3' }] },
    ])
  }
})

test('makes a piece only when it is read, and stops when the client leaves', async () => {
  let made = 0
  let isClosed = false
  function* endless() {
    try {
      for (;;) yield `${made++} `
    } finally {
      isClosed = true
    }
  }
  const provider = mockProvider({ text: endless() })
  const reader = (await post(provider, 'chat/completions', { messages: [user] })).body!.getReader()
  for (let reads = 0; reads < 4; reads++) await reader.read()
  await turns()
  assert.equal([made, provider.openConnections], [3, 1])
  await reader.cancel()
  await turns()
  assert.equal([isClosed, provider.openConnections], [true, 0])
})

test('a hang lasts until the signal fires, before or after the headers', async () => {
  const provider = mockProvider(() => new Promise(() => {}), { text: 'a', hang: true })
  const controller = new AbortController()
  const early = failureOf(post(provider, 'responses', { input: 'Hi' }, controller.signal))
  const late = failureOf((await post(provider, 'responses', { input: 'Hi' }, controller.signal)).text())
  await turns()
  assert.is(provider.openConnections, 2)
  controller.abort()
  assert.equal([(await early).name, (await late).name, provider.openConnections], ['AbortError', 'AbortError', 0])
})

test('on loopback a reset breaks the socket, and a client that leaves is noticed', async () => {
  const provider = mockProvider({ text: 'Hel', cut: 'reset' }, { hang: true })
  const server = await provider.listen()
  try {
    const init = { method: 'POST', body: JSON.stringify({ model: 'm', stream: true, input: 'Hi' }) }
    const broken = await fetch(`${server.url}/responses`, init)
    assert.is((await failureOf(broken.text())).message, 'terminated')
    const hanging = await fetch(`${server.url}/responses`, init)
    assert.is(provider.openConnections, 1)
    await hanging.body!.cancel()
    assert.ok(await eventually(5000, () => provider.openConnections === 0))
  } finally {
    await server.close()
  }
})

test.run()
