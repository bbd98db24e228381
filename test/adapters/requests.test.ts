import { collect, type ContentBlock, type Params } from 'it-harness'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { ask, build, protocols, replying, saying, sent, type Options, type Protocol } from './wire.ts'

const test = suite('requests')

const user = (...content: ContentBlock[]) => ({ role: 'user' as const, content })
const refusal = (request: Promise<unknown>) =>
  request.then(
    () => 'it was sent',
    (error: Error) => error.message,
  )
const PNG = 'iVBORw0KGgoAAAA='
const PDF = 'JVBERi0xLjQ='
const schema = { type: 'object', properties: { x: { type: 'number' } }, required: ['x'] }

test('sends only what was asked for', async () => {
  const nothing = {
    tools: [],
    toolChoice: 'auto' as const,
    system: '',
    stopSequences: [],
    session: 's',
    metadata: { a: 1 },
  }
  const base = { model: 'm', stream: true }
  assert.equal(await sent('anthropic', 'hi', nothing), {
    ...base,
    max_tokens: 16_384,
    messages: [user({ type: 'text', text: 'hi' })],
  })
  assert.equal(await sent('chat', 'hi', nothing), {
    ...base,
    max_completion_tokens: 16_384,
    stream_options: { include_usage: true },
    messages: [{ role: 'user', content: 'hi' }],
  })
  assert.equal(await sent('responses', 'hi', nothing), {
    ...base,
    max_output_tokens: 16_384,
    store: false,
    include: ['reasoning.encrypted_content'],
    input: [{ role: 'user', content: [{ type: 'input_text', text: 'hi' }] }],
  })
})

const tools = [{ name: 'f', inputSchema: schema }]
const closed = { ...schema, additionalProperties: false }
const open = { name: 'answer', schema: { type: 'object' } }
const claude = (name: string) => ({ model: `claude-${name}` })
const _ = undefined

const SETTINGS: [Protocol, Options, Params, object][] = [
  [
    'anthropic',
    {},
    { system: 'A', systemSuffix: 'B' },
    {
      system: [
        { type: 'text', text: 'A' },
        { type: 'text', text: 'B' },
      ],
    },
  ],
  ['responses', {}, { system: 'A', systemSuffix: 'B' }, { instructions: 'A\n\nB' }],
  [
    'chat',
    {},
    { system: 'A' },
    {
      messages: [
        { role: 'system', content: 'A' },
        { role: 'user', content: 'hi' },
      ],
    },
  ],
  [
    'anthropic',
    {},
    { tools, toolChoice: 'required' },
    { tools: [{ name: 'f', input_schema: schema }], tool_choice: { type: 'any' } },
  ],
  ['chat', {}, { tools, toolChoice: { name: 'f' } }, { tool_choice: { type: 'function', function: { name: 'f' } } }],
  [
    'responses',
    {},
    { tools, toolChoice: { name: 'f' } },
    {
      tools: [{ type: 'function', name: 'f', parameters: schema, strict: false }],
      tool_choice: { type: 'function', name: 'f' },
    },
  ],
  [
    'anthropic',
    claude('haiku-4-5-20251001'),
    { temperature: 0, stopSequences: ['x'] },
    { temperature: 0, stop_sequences: ['x'] },
  ],
  ['anthropic', claude('sonnet-5-6'), { temperature: 0 }, { temperature: _ }],
  [
    'chat',
    { model: 'gpt-4o' },
    { temperature: 0, stopSequences: ['x'], reasoning: false },
    { temperature: 0, stop: ['x'], reasoning_effort: _ },
  ],
  ['responses', { model: 'gpt-6-luna' }, { temperature: 0 }, { temperature: _ }],
  [
    'responses',
    { model: 'gpt-5.6-sol' },
    { temperature: 0, reasoning: false },
    { temperature: 0, reasoning: { effort: 'none' } },
  ],
  ['responses', { model: 'gpt-4o' }, {}, { include: _ }],
  [
    'anthropic',
    claude('sonnet-5-6'),
    { reasoning: { effort: 'high' } },
    { thinking: { type: 'adaptive' }, output_config: { effort: 'high' } },
  ],
  [
    'anthropic',
    claude('sonnet-5-6'),
    { reasoning: { budgetTokens: 2000 } },
    { thinking: { type: 'adaptive' }, output_config: { effort: 'low' } },
  ],
  [
    'anthropic',
    claude('sonnet-4-20250514'),
    { reasoning: { effort: 'high' }, maxTokens: 4000 },
    { thinking: { type: 'enabled', budget_tokens: 2000 } },
  ],
  [
    'anthropic',
    claude('haiku-4-5'),
    { reasoning: { budgetTokens: 20_000 }, temperature: 0 },
    { max_tokens: 36_384, temperature: _ },
  ],
  ['anthropic', claude('haiku-5-5'), { reasoning: false }, { thinking: { type: 'disabled' } }],
  ['anthropic', claude('sonnet-5-5'), { reasoning: false }, { thinking: { type: 'between_tools' } }],
  [
    'anthropic',
    claude('opus-5-6'),
    { reasoning: false },
    { thinking: { type: 'adaptive' }, output_config: { effort: 'low' } },
  ],
  [
    'anthropic',
    {},
    { reasoning: { budgetTokens: 5000 }, maxTokens: 5000 },
    { thinking: { type: 'enabled', budget_tokens: 2500 } },
  ],
  ['chat', {}, { reasoning: { budgetTokens: 30_000 } }, { reasoning_effort: 'high' }],
  [
    'chat',
    { model: 'Qwen/Qwen3-8B' },
    { reasoning: false },
    { enable_thinking: false, chat_template_kwargs: { enable_thinking: false } },
  ],
  [
    'chat',
    { provider: 'ollama', model: 'qwen3' },
    { reasoning: false },
    { reasoning_effort: 'none', max_tokens: 16_384 },
  ],
  [
    'chat',
    { provider: 'groq', model: 'qwen/qwen3-32b' },
    { reasoning: false },
    { reasoning_effort: 'none', enable_thinking: _ },
  ],
  ['chat', { provider: 'deepseek' }, { reasoning: false }, { thinking: { type: 'disabled' } }],
  ['chat', { provider: 'openrouter' }, { reasoning: { budgetTokens: 2000 } }, { reasoning: { max_tokens: 2000 } }],
  ['chat', { provider: 'google' }, { reasoning: { effort: 'max' } }, { reasoning_effort: 'high' }],
  ['chat', { provider: 'mistral' }, {}, { stream_options: _, max_completion_tokens: _, max_tokens: 16_384 }],
  [
    'anthropic',
    {},
    { outputSchema: { name: 'n', schema } },
    { output_config: { format: { type: 'json_schema', schema: closed } } },
  ],
  [
    'chat',
    {},
    { outputSchema: { name: 'n', schema } },
    { response_format: { type: 'json_schema', json_schema: { name: 'n', schema: closed, strict: true } } },
  ],
  ['responses', {}, { outputSchema: open }, { text: { format: { type: 'json_schema', ...open, strict: false } } }],
  [
    'anthropic',
    {},
    { outputSchema: open },
    {
      output_config: _,
      system: [{ type: 'text', text: 'Answer only with JSON that fits this schema: {"type":"object"}' }],
    },
  ],
  [
    'chat',
    { settings: { maxTokens: 5, temperature: 1 } },
    { temperature: 0, maxTokens: _ },
    { max_completion_tokens: 5, temperature: 0 },
  ],
  [
    'responses',
    { settings: { providerOptions: { openai: { tools: [{ type: 'web_search' }] } } } },
    {
      tools,
      reasoning: { effort: 'low' },
      providerOptions: { openai: { reasoning: { summary: 'auto' } }, groq: { seed: 1 } },
    },
    {
      reasoning: { effort: 'low', summary: 'auto' },
      seed: _,
      tools: [{ type: 'function', name: 'f', parameters: schema, strict: false }, { type: 'web_search' }],
    },
  ],
]
for (const [protocol, options, params, fields] of SETTINGS) {
  test(`${protocol} ${JSON.stringify(options)} sends ${Object.keys(params).join(', ')} in its own way`, async () => {
    const body = await sent(protocol, 'hi', params, options)
    assert.equal(Object.fromEntries(Object.keys(fields).map((key) => [key, body[key]])), fields)
  })
}

test('refuses a setting that the provider cannot honour, before sending', async () => {
  assert.match(
    await refusal(sent('responses', 'hi', { stopSequences: ['x'] })),
    /invalid_request, after 0.*stop sequences/,
  )
  assert.match(
    await refusal(sent('chat', 'hi', { outputSchema: open }, { provider: 'deepseek' })),
    /after 0.*outputSchema/,
  )
})

test('cache marks: four for Anthropic, passed on by OpenRouter, ignored by the rest', async () => {
  const marked = (count: number) =>
    user(...Array.from({ length: count }, () => ({ type: 'text' as const, text: 'x', cachePoint: true })))
  const { content: system } = marked(1)
  const count = (body: unknown) => JSON.stringify(body).match(/cache_?(control|point)/gi)?.length ?? 0
  assert.is(count(await sent('anthropic', marked(3), { system })), 4)
  assert.match(await refusal(sent('anthropic', marked(4), { system })), /after 0.*5 cache points.*at most 4/)
  assert.is(count(await sent('chat', marked(1), { system }, { provider: 'openrouter' })), 2)
  for (const protocol of ['chat', 'responses'] as const)
    assert.is(count(await sent(protocol, marked(5), { system })), 0)
})

test('sends attachments as base64, URL and text', async () => {
  const url = 'https://example.com/a.png'
  const prompt = user(
    { type: 'image', data: PNG, mediaType: 'image/jpeg' },
    { type: 'image', url },
    { type: 'document', url: `data:application/pdf;base64,${PDF}`, name: 'a.pdf' },
    { type: 'document', data: btoa('words'), mediaType: 'text/csv' },
  )
  assert.equal((await sent('anthropic', prompt)).messages[0].content, [
    { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } },
    { type: 'image', source: { type: 'url', url } },
    { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: PDF }, title: 'a.pdf' },
    { type: 'document', source: { type: 'text', media_type: 'text/plain', data: 'words' } },
  ])
  const file = { filename: 'a.pdf', file_data: `data:application/pdf;base64,${PDF}` }
  assert.equal((await sent('chat', prompt)).messages[0].content, [
    { type: 'image_url', image_url: { url: `data:image/png;base64,${PNG}` } },
    { type: 'image_url', image_url: { url } },
    { type: 'file', file },
    { type: 'text', text: 'words' },
  ])
  assert.equal((await sent('responses', prompt)).input[0].content.slice(1, 3), [
    { type: 'input_image', image_url: url, detail: 'auto' },
    { type: 'input_file', ...file },
  ])
  const media = user({ type: 'audio', data: 'AAAA', mediaType: 'audio/mpeg' }, { type: 'video', url })
  assert.equal((await sent('chat', media, {}, { provider: 'openrouter' })).messages[0].content, [
    { type: 'input_audio', input_audio: { data: 'AAAA', format: 'mp3' } },
    { type: 'video_url', video_url: { url } },
  ])
})

const UNSENDABLE: [ContentBlock, RegExp][] = [
  [{ type: 'video', data: 'AAAA', mediaType: 'video/mp4', name: 'v.mp4' }, /video "v.mp4".*takes no video/],
  [{ type: 'image', data: 'AAAA', mediaType: 'image/tiff' }, /image\/tiff/],
  [{ type: 'image', data: './cat.png', mediaType: 'image/png' }, /not base64/],
  [{ type: 'image', url: 'file:///cat.png' }, /must start with http/],
  [{ type: 'image' }, /exactly one of/],
]
for (const protocol of protocols) {
  test(`${protocol}: an attachment that cannot be sent fails its own turn and no other`, async () => {
    for (const [block, cause] of UNSENDABLE) {
      const { fetch, requests } = replying(saying(protocol, 'ok'))
      const { error } = await collect(ask(build(protocol, { fetch }), user(block)))
      assert.equal([error?.kind, error?.retryable, requests.length], ['invalid_request', false, 0])
      assert.match(error!.message, cause)
      assert.match(JSON.stringify(await sent(protocol, [user(block), 'Never mind'])), /cannot be sent.*Never mind/)
    }
  })

  test(`${protocol}: an image in a tool's result reaches the model`, async () => {
    const body = await sent(protocol, [
      'hi',
      { role: 'assistant', content: [{ type: 'tool_call', id: 'a', name: 'f', input: {} }] },
      {
        role: 'tool',
        content: [
          { type: 'tool_result', id: 'a', name: 'f', output: [{ type: 'image', data: PNG }, UNSENDABLE[0]![0]] },
        ],
      },
    ])
    assert.match(JSON.stringify(body), PNG)
    assert.match(JSON.stringify(body), 'takes no video')
  })
}

test.run()
