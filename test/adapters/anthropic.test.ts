import { tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { build, messages, read, replying, saying, sent, sentAfter, sse, textBlock } from './wire.ts'

const test = suite('Anthropic streams')

const json = (partial_json: string) => ({ type: 'input_json_delta', partial_json })
const use = (id: string, more = {}) => ({ type: 'tool_use', id, name: 'f', input: {}, ...more })
const thinking = (words: string, signature: string) => [
  { type: 'thinking', thinking: '', signature: '' },
  { type: 'thinking_delta', thinking: words },
  { type: 'signature_delta', signature },
]
const search = { type: 'server_tool_use', id: 's', name: 'web_search', input: {} }
const found = { type: 'web_search_tool_result', tool_use_id: 's', content: [{ encrypted_content: 'secret' }] }

test('every kind of block goes back in its order and with its bytes', async () => {
  const citation = { type: 'web_search_result_location', encrypted_index: 'i' }
  const caller = { type: 'code_execution', tool_id: 's' }
  const body = messages(
    [
      thinking('Hm', 'one'),
      thinking('', 'two'),
      [{ type: 'redacted_thinking', data: 'x' }],
      [search, json('{"q"'), json(':1}')],
      [found],
      textBlock('It says '),
      [
        { type: 'text', text: '', citations: [] },
        { type: 'citations_delta', citation },
        { type: 'text_delta', text: 'so' },
      ],
      textBlock('\n'),
      [use('a', { caller }), json('')],
      [{ type: 'block_of_the_future', data: 1 }],
      textBlock('Done'),
    ],
    'tool_use',
  )
  assert.equal((await sentAfter('anthropic', body)).messages[1].content, [
    { type: 'thinking', thinking: 'Hm', signature: 'one' },
    { type: 'thinking', thinking: '', signature: 'two' },
    { type: 'redacted_thinking', data: 'x' },
    { ...search, input: { q: 1 } },
    found,
    { type: 'text', text: 'It says ' },
    { type: 'text', text: 'so\n', citations: [citation] },
    use('a', { caller }),
    { type: 'block_of_the_future', data: 1 },
    { type: 'text', text: 'Done' },
  ])
})

test('reads content that comes whole in message_start, and sends its container back', async () => {
  const message = { content: [use('a', { input: { x: 1 } })], stop_reason: 'tool_use', container: { id: 'box' } }
  const body = sse({ type: 'message_start', message }, { type: 'message_stop' })
  assert.equal((await read('anthropic', body)).toolCalls, [{ id: 'a', name: 'f', input: { x: 1 } }])
  assert.is((await sentAfter('anthropic', body)).container, 'box')
})

test('arguments that were cut off give no call', async () => {
  for (const cut of ['{"x":', '']) {
    const { toolCalls, reason } = await read('anthropic', messages([[use('a')], [use('b'), json(cut)]], 'max_tokens'))
    assert.equal([toolCalls.map(({ id }) => id), reason], [['a'], 'max_tokens'])
  }
})

test('arguments that follow the end of their block are never lost', async () => {
  const start = (index: number, content_block: object) => ({ type: 'content_block_start', index, content_block })
  const early = [start(0, use('a')), { type: 'content_block_stop', index: 0 }]
  const late = [{ type: 'content_block_delta', index: 0, delta: json('{"x":1}') }, { type: 'message_stop' }]
  assert.equal((await read('anthropic', sse(...early, ...late))).toolCalls[0]?.input, { x: 1 })
  const { reason, toolCalls } = await read('anthropic', sse(...early, start(1, { type: 'text' }), ...late))
  assert.equal([reason, toolCalls], ['error', []])
})

test('maps stop reasons', async () => {
  const reasons = {
    stop_sequence: 'end',
    model_context_window_exceeded: 'max_tokens',
    refusal: 'refusal',
    pause_turn: 'pause',
  }
  for (const [wire, reason] of Object.entries(reasons))
    assert.is((await read('anthropic', messages([], wire))).reason, reason)
  const { reason, toolCalls } = await read(
    'anthropic',
    messages([[use('a')], textBlock('x')], 'schema_enforcement_failed'),
  )
  assert.equal([reason, toolCalls], ['error', []])
})

test('input tokens include the cache, a null revises nothing, and every iteration counts', async () => {
  const usageOf = async (usage: object) => (await read('anthropic', messages([], 'end_turn', usage))).usage
  assert.equal(
    await usageOf({
      input_tokens: null,
      output_tokens: 9,
      cache_read_input_tokens: 20,
      cache_creation_input_tokens: 0,
      output_tokens_details: { thinking_tokens: 4 },
    }),
    {
      inputTokens: 25,
      outputTokens: 9,
      cacheReadTokens: 20,
      cacheWriteTokens: 0,
      reasoningTokens: 4,
    },
  )
  const iterations = [
    { input_tokens: 100, output_tokens: 30 },
    { input_tokens: 5, output_tokens: 2 },
  ]
  assert.equal(await usageOf({ output_tokens: 2, iterations }), { inputTokens: 105, outputTokens: 32 })
})

test('a paused turn is sent back and goes on', async () => {
  const { fetch, requests } = replying(
    messages([[search], textBlock('Wait ')], 'pause_turn'),
    messages([[found], textBlock('Done')]),
  )
  const result = await agent({ model: build('anthropic', { fetch }) }).run('hi')
  assert.equal([result.text, result.reason], ['Done', 'end'])
  assert.equal(requests[1]!.body.messages[1], { role: 'assistant', content: [search, { type: 'text', text: 'Wait' }] })
  const later = await sent('anthropic', ['hi', ...result.messages, 'more'])
  assert.equal(
    later.messages[1].content.map(({ type }: any) => type),
    ['server_tool_use', 'text', 'web_search_tool_result', 'text'],
  )
})

test('what a stopped reply left unfinished stays behind', async () => {
  const stopped = await read('anthropic', messages([textBlock('Hi'), [search], thinking('Hm', '')], 'max_tokens'))
  assert.equal((await sent('anthropic', ['hi', ...stopped.messages, 'more'])).messages[1].content, [
    { type: 'text', text: 'Hi' },
  ])
})

test('a second message in one stream is not joined to the first', async () => {
  const start = (id: string) => ({ type: 'message_start', message: { id } })
  assert.is((await read('anthropic', sse(start('a'), start('a'), { type: 'message_stop' }))).reason, 'end')
  assert.is((await read('anthropic', sse(start('a'), start('b'), { type: 'message_stop' }))).error?.kind, 'truncated')
})

test("the agent's cache marks reach the system prompt and the last message, and are not stored", async () => {
  const tools = [tool({ name: 'f', description: 'f', inputSchema: { type: 'object' }, execute: () => 'out' })]
  const cache_control = { type: 'ephemeral' }
  for (const cache of [true, false]) {
    const { fetch, requests } = replying(messages([[use('a')]], 'tool_use'), saying('anthropic', 'ok'))
    const result = await agent({ model: build('anthropic', { fetch }), system: 'Rules', tools, cache }).run('hi', {
      systemSuffix: 'Today',
    })
    const mark = cache && { cache_control }
    assert.equal(requests[0]!.body.messages[0].content, [{ type: 'text', text: 'hi', ...mark }])
    assert.equal(requests[1]!.body.system, [
      { type: 'text', text: 'Rules', ...mark },
      { type: 'text', text: 'Today' },
    ])
    assert.equal(requests[1]!.body.messages[0].content, [{ type: 'text', text: 'hi' }])
    assert.equal(requests[1]!.body.messages[2].content, [
      { type: 'tool_result', tool_use_id: 'a', content: 'out', ...mark },
    ])
    assert.not.match(JSON.stringify(result.messages), /cache|Rules/)
  }
})

test.run()
