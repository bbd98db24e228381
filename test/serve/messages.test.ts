import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { closeServers, failure, hello, lookupTool, serve } from './support.ts'

const test = suite('served messages')
test.afterEach(closeServers)

const path = '/v1/messages'
const base = { model: 'bot', max_tokens: 100, messages: hello }
const weather = { name: 'weather', input_schema: { type: 'object' as const } }

for (const stream of [false, true]) {
  test(`a client’s tool makes the round trip, and the agent keeps its own work (stream: ${stream})`, async () => {
    const lookup = lookupTool()
    const calls = [{ name: 'lookup' }, { id: 'w', name: 'weather', input: { city: 'Oslo' } }]
    const usage = { inputTokens: 5, outputTokens: 2, cacheReadTokens: 3 }
    const model = scripted({ reasoning: 'hm', text: ['One ', 'moment.'], calls, usage }, 'Cold.')
    const { anthropic } = await serve(agent({ model, tools: [lookup.tool] }))
    const ask = (messages: any[]) => {
      const body = { ...base, messages, tools: [weather] }
      return stream ? anthropic.messages.stream(body).finalMessage() : anthropic.messages.create(body)
    }
    const first = await ask(hello)
    assert.equal(JSON.parse(JSON.stringify(first.content)), [
      { type: 'text', text: 'One moment.' },
      { type: 'tool_use', id: 'w', name: 'weather', input: { city: 'Oslo' } },
    ])
    assert.is(first.stop_reason, 'tool_use')
    assert.equal(first.usage, { input_tokens: 2, cache_read_input_tokens: 3, output_tokens: 2 })
    const result = { type: 'tool_result', tool_use_id: 'w', content: [{ type: 'text', text: '-3' }] }
    const second = await ask([
      ...hello,
      { role: 'assistant', content: first.content },
      { role: 'user', content: [result] },
    ])
    assert.equal([(second.content[0] as any).text, second.stop_reason], ['Cold.', 'end_turn'])
    const results = model.requests[1]!.messages.at(-1)!.content.map((block) => 'output' in block && block.output)
    assert.equal([results, lookup.runs], [['secret 1', '-3'], 1])
  })
}

test('the system prompt, attachments, settings and a format reach the model', async () => {
  const model = scripted('{"a":1}')
  const { post } = await serve(model)
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AA' } }
  const document = { type: 'document', title: 'T', source: { type: 'text', media_type: 'text/plain', data: 'Words' } }
  const messages = [
    ...hello,
    {
      role: 'assistant',
      content: [
        { type: 'thinking', thinking: 'x' },
        { type: 'tool_use', id: 'a', name: 'bash', input: {} },
      ],
    },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', is_error: true, content: [image] }, document] },
  ]
  await post(
    {
      ...base,
      messages,
      system: [{ type: 'text', text: 'Brief.' }],
      top_k: 4,
      stop_sequences: ['x'],
      thinking: { type: 'enabled', budget_tokens: 1024 },
      output_config: { effort: 'low', format: { type: 'json_schema', schema: { type: 'object' } } },
      tools: [{ type: 'bash_20250124', name: 'bash' }],
      tool_choice: { type: 'any', disable_parallel_tool_use: true },
    },
    { path },
  )
  const { client: _, tools, ...params } = model.requests[0]!.params
  assert.equal(params, {
    systemSuffix: 'Brief.',
    maxTokens: 100,
    topK: 4,
    stopSequences: ['x'],
    reasoning: { effort: 'low', budgetTokens: 1024 },
    outputSchema: { name: 'answer', schema: { type: 'object' } },
    toolChoice: 'required',
    parallelToolCalls: false,
  })
  assert.equal(Object.keys(tools![0]!.inputSchema.properties!), ['command', 'restart'])
  const output = [{ type: 'image', mediaType: 'image/png', data: 'AA' }]
  assert.equal(
    model.requests[0]!.messages.slice(2).map(({ content }) => content),
    [
      [{ type: 'tool_result', id: 'a', name: 'bash', output, isError: true }],
      [{ type: 'document', mediaType: 'text/plain', text: 'Words', name: 'T' }],
    ],
  )
})

test('errors have Anthropic’s shape and types', async () => {
  const { post } = await serve(scripted({ error: { kind: 'overloaded' } }, { error: { kind: 'context_overflow' } }))
  const cases: [object, RequestInit, number, string, string][] = [
    [{}, {}, 503, 'overloaded_error', 'overloaded'],
    [{}, {}, 400, 'invalid_request_error', 'prompt is too long'],
    [{}, { headers: { 'x-api-key': 'wrong' } }, 401, 'authentication_error', 'API key'],
    [{ model: 'none' }, {}, 404, 'not_found_error', 'none'],
    [{ thread: { type: 'continue', previous_message_id: 'm' } }, {}, 404, 'not_found_error', 'thread'],
    [{ container: 'c' }, {}, 400, 'invalid_request_error', 'container'],
    [{ tools: [{ type: 'web_search_20250305', name: 'w' }] }, {}, 400, 'invalid_request_error', 'web_search'],
    [{ messages: [{ role: 'user', content: [{ type: 'odd' }] }] }, {}, 400, 'invalid_request_error', 'content[0].type'],
  ]
  for (const [body, init, status, type, words] of cases) {
    const response = await post({ ...base, ...body }, { path, ...init })
    assert.is(((await response.clone().json()) as { type: string }).type, 'error')
    const told = await failure(response)
    assert.equal([told.status, told.type, told.message.includes(words)], [status, type, true])
  }
})

test('a failure in mid-stream makes the client throw', async () => {
  const { anthropic } = await serve(scripted({ text: 'Wh', error: { kind: 'rate_limit' } }))
  assert.match(await anthropic.messages.stream(base).finalMessage().catch(String), 'rate_limit_error')
})

test.run()
