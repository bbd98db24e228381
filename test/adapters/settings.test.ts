/** What goes out: the optional settings, and what a tool may ask for. */
import {
  codeExecution,
  collect,
  hostedTool,
  isEvent,
  start,
  tool,
  webSearch,
  type Params,
  type Stage,
} from 'it-harness'
import { anthropicBash, anthropicTextEditor } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { resolveModel, type ResolveOptions } from 'it-harness/models'
import { openaiApplyPatch, openaiCustomTool, openaiShell } from 'it-harness/openai'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { all, ask, completed, read, sse } from './wire.ts'

const test = suite('what goes out')
const { emitWarning } = process
const warnings: string[] = []
test.before(() => void (process.emitWarning = ((words: string) => warnings.push(words)) as any))
test.afterEach(() => void (warnings.length = 0))
test.after(() => void (process.emitWarning = emitWarning))

const schema = { type: 'object', properties: { unit: { type: 'string', enum: ['C', 'F'] } }, required: ['unit'] }
const weather = { name: 'weather', inputSchema: schema }
const MODELS = ['anthropic/claude-sonnet-4-6', 'openai/gpt-4o', 'openrouter/some/model', 'gemini/gemini-3.8-flash']

/** What a strict provider was sent, and the settings that were named as left out. */
async function send(name: string, params: Params, options: ResolveOptions = {}, prompt: any = 'hi') {
  const { fetch, requests } = mockProvider('ok')
  const frames = await all(ask(resolveModel(name, { apiKey: 'test-key', fetch, ...options }), prompt, params))
  assert.is((await collect(frames)).error?.message, undefined)
  const omitted = frames.flatMap((frame) => (isEvent(frame, 'setting_omitted') ? frame.content.data.settings : []))
  return { body: requests[0]!.body, omitted }
}

/** Each has a value of its own, by which it is found in a body. */
const SETTINGS = {
  topP: 0.91,
  topK: 4141,
  seed: 777,
  presencePenalty: 0.31,
  frequencyPenalty: 0.32,
  cacheKey: 'my-key',
}

test('every setting is either sent or named, for every provider', async () => {
  const others = ['google', 'deepseek', 'groq', 'mistral', 'xai', 'ollama', 'compatible', 'vertex'].map(
    (name) => `${name}/m`,
  )
  for (const name of [...MODELS, ...others, 'anthropic/claude-sonnet-5-6', 'openai/gpt-6.2-sol']) {
    const baseURL = /^(vertex|compatible)/.test(name) ? 'http://127.0.0.1:9/v1' : undefined
    const { body, omitted } = await send(name, SETTINGS, { baseURL })
    for (const [key, value] of Object.entries(SETTINGS)) {
      assert.is(JSON.stringify(body).includes(`:${JSON.stringify(value)}`), !omitted.includes(key), `${key} at ${name}`)
    }
  }
})

test('each protocol gets them under its own names', async () => {
  const params = { ...SETTINGS, tools: [weather], parallelToolCalls: false, serviceTier: 'auto', logprobs: 2 }
  const has = (body: any, fields: object) => assert.equal({ ...body, ...fields }, body)
  has((await send(MODELS[0]!, params)).body, {
    top_p: 0.91,
    top_k: 4141,
    service_tier: 'auto',
    tool_choice: { type: 'auto', disable_parallel_tool_use: true },
  })
  const openai = {
    top_p: 0.91,
    parallel_tool_calls: false,
    service_tier: 'auto',
    prompt_cache_key: 'my-key',
    top_logprobs: 2,
  }
  has((await send(MODELS[1]!, params)).body, { ...openai, include: ['message.output_text.logprobs'] })
  has((await send(MODELS[1]!, params, { protocol: 'chat' })).body, {
    ...openai,
    seed: 777,
    presence_penalty: 0.31,
    logprobs: true,
  })
  has((await send(MODELS[3]!, params)).body.generationConfig, { topP: 0.91, topK: 4141, seed: 777 })
  assert.is((await send('mistral/m', params)).body.random_seed, 777)
})

test('a cache key that is too long goes as a digest of all of it', async () => {
  for (const protocol of ['chat', 'responses'] as const) {
    const sent = async (cacheKey: string) => (await send(MODELS[1]!, { cacheKey }, { protocol })).body.prompt_cache_key
    const start = 'k'.repeat(64)
    const keys = [await sent(start), await sent(`${start}a`), await sent(`${start}a`), await sent(`${start}b`)]
    assert.equal([keys[0], keys[1], new Set(keys).size, keys[3].length], [start, keys[2], 3, 64])
  }
})

test('one warning names all that a model does not take, once', async () => {
  const settings = { ...SETTINGS, temperature: 0.5, serviceTier: 'flex', logprobs: false }
  const model = resolveModel(MODELS[0]!, { apiKey: 'k', fetch: mockProvider(() => 'ok').fetch, settings })
  for (const _ of [1, 2]) await collect(ask(model))
  assert.is(warnings.length, 1)
  assert.match(warnings[0]!, /: topP, seed, presencePenalty, frequencyPenalty, serviceTier, cacheKey$/)
})

test("a slip in a model's own settings is named, and a bare model takes no steering", async () => {
  const model = resolveModel(MODELS[0]!, {
    apiKey: 'k',
    fetch: mockProvider('ok').fetch,
    settings: { cache_ttl: '1h' },
  })
  assert.match(warnings.join(), 'Did you mean "cacheTtl"')
  const run = start(model, 'hi')
  assert.is(run.steer('more'), false)
  await run
})

test("a user's include adds to the adapter's own", async () => {
  const providerOptions = { openai: { include: ['file_search_call.results', 'reasoning.encrypted_content'] } }
  const { body } = await send('openai/gpt-5.4', { providerOptions, tools: [codeExecution()] })
  assert.equal(body.include, [
    'reasoning.encrypted_content',
    'code_interpreter_call.outputs',
    'file_search_call.results',
  ])
})

/** The requests of an agent whose model calls these tools and then answers. */
async function converse(name: string, tools: any[], calls: any[], options: ResolveOptions = {}) {
  const { fetch, requests } = mockProvider({ calls }, 'Done.')
  const model = resolveModel(name, { apiKey: 'k', fetch, ...options })
  const result = await agent({ model, system: 'Be brief.', tools }).run('Go.')
  assert.equal([result.error, result.text], [undefined, 'Done.'])
  return requests.map(({ body }) => body)
}
const local = (more: object = {}) => tool({ ...weather, execute: () => 'Rain', ...more })
const CALL = [{ name: 'weather', input: { unit: 'C' } }]

test("an agent's cache marks get a lifetime, or become OpenAI's breakpoints", async () => {
  const marks = async (name: string, options: ResolveOptions) =>
    JSON.stringify((await converse(name, [local()], CALL, options))[1]).match(
      /"(cache_control|prompt_cache_\w+)":\{.*?\}/g,
    )
  const hour = '"cache_control":{"type":"ephemeral","ttl":"1h"}'
  for (const name of [MODELS[0]!, MODELS[2]!])
    assert.equal(await marks(name, { settings: { cacheTtl: '1h' } }), [hour, hour])
  const point = '"prompt_cache_breakpoint":{"mode":"explicit"}'
  const settings = { cacheBreakpoints: true, cacheTtl: '30m' }
  for (const protocol of ['responses', 'chat'] as const) {
    assert.equal(await marks('openai/gpt-5.6-sol', { settings, protocol }), [
      '"prompt_cache_options":{"mode":"explicit","ttl":"30m"}',
      point,
      point,
    ])
  }
  assert.is(await marks('openai/gpt-5.6-sol', {}), null)
  assert.is(await marks('openai/gpt-4o', { settings }), null)
  const system = [{ type: 'text' as const, text: 'a', cachePoint: true, cacheTtl: '1h' }]
  assert.is((await send(MODELS[0]!, { system, cacheTtl: '5m' })).body.system[0].cache_control.ttl, '1h')
})

test('a strict tool is sent strict where its schema compiles, and is named where it does not', async () => {
  const loose = { name: 'loose', strict: true, inputSchema: { type: 'object' } }
  const tools = [{ ...weather, strict: true }, loose]
  for (const name of MODELS.slice(0, 3)) {
    const { body, omitted } = await send(name, { tools })
    const [first, second] = body.tools.map((each: any) => each.function ?? each)
    const { additionalProperties, properties } = first.input_schema ?? first.parameters
    assert.equal([first.strict, additionalProperties, properties.unit.enum], [true, false, ['C', 'F']], name)
    assert.equal([!!second.strict, omitted], [false, ['strict (tool loose)']])
  }
  assert.is((await send(MODELS[3]!, { tools })).body.toolConfig.functionCallingConfig.mode, 'VALIDATED')
})

test("Anthropic's limits hold for all the strict tools together", async () => {
  const optional = {
    type: 'object',
    properties: Object.fromEntries(Array.from('abcdefghij').map((key) => [key, { type: 'string' }])),
  }
  for (const [inputSchema, most] of [
    [schema, 20],
    [optional, 2],
  ] as const) {
    const tools = Array.from({ length: 22 }, (_, at) => ({ name: `t${at}`, inputSchema, strict: true }))
    assert.is((await send(MODELS[0]!, { tools })).body.tools.filter((each: any) => each.strict).length, most)
  }
})

test("deferred tools go to the provider's own search where the model has one", async () => {
  const tools = [{ ...weather, deferLoading: true }]
  for (const [name, search] of [
    [MODELS[0]!, 'tool_search_tool_bm25_20251119'],
    ['openai/gpt-5.4', 'tool_search'],
  ]) {
    const { body } = await send(name!, { tools })
    assert.equal([body.tools[0].defer_loading, body.tools[1].type, body.tools.length], [true, search, 2])
    assert.is(resolveModel(name!, { apiKey: 'k' }).info?.toolSearch, true)
    assert.is((await send(name!, { tools, toolChoice: { name: 'weather' } })).body.tools.length, 1)
  }
  for (const [name, protocol] of [['openai/gpt-4o'], ['openai/gpt-5.4', 'chat'], [MODELS[3]]] as [string, 'chat'?][]) {
    const { body, omitted } = await send(name, { tools }, { protocol })
    assert.equal([/defer_loading|tool_search/.test(JSON.stringify(body)), omitted], [false, ['deferLoading']])
    assert.not.ok(resolveModel(name, { apiKey: 'k', protocol }).info?.toolSearch)
  }
})

test("hosted tools go in an agent's tools, beside its own", async () => {
  const tools = [local(), webSearch({ anthropic: { max_uses: 2 } })]
  const [anthropic, responses, chat, gemini] = await Promise.all(
    MODELS.map(async (name) => (await converse(name, tools, CALL))[1]!),
  )
  assert.equal(anthropic!.tools[1], { name: 'web_search', type: 'web_search_20250305', max_uses: 2 })
  assert.equal(responses!.tools[1], { type: 'web_search' })
  assert.equal([chat!.tools.length, chat!.web_search_options], [1, {}])
  assert.equal(gemini!.tools[1], { googleSearch: {} })
  assert.equal(warnings, [])
})

test('a hosted tool that a model lacks is left out by name, and is never run here', async () => {
  for (const name of ['deepseek/m', 'gemini/gemini-2.5-flash']) {
    const [first, second] = await converse(name, [local(), webSearch()], [{ name: 'web_search' }])
    assert.not.match(JSON.stringify(first), /search/i)
    assert.match(JSON.stringify(second), /not run/)
    assert.match(warnings.pop()!, '"web_search" cannot be offered')
  }
  assert.throws(() => hostedTool({ name: 'x', native: {} }), /native must hold a definition/)
})

test("a file's id is an attachment where the provider has files", async () => {
  const prompt = { role: 'user', content: [{ type: 'document', fileId: 'file-1', citations: true }] }
  const first = async (name: string, options?: ResolveOptions) => {
    const { body } = await send(name, {}, options, prompt)
    const [{ content, parts }] = body.messages ?? body.input ?? body.contents
    return (content ?? parts)[0]
  }
  assert.equal(await first(MODELS[0]!), {
    type: 'document',
    source: { type: 'file', file_id: 'file-1' },
    citations: { enabled: true },
  })
  assert.equal(await first(MODELS[1]!), { type: 'input_file', file_id: 'file-1' })
  assert.equal(await first(MODELS[1]!, { protocol: 'chat' }), { type: 'file', file: { file_id: 'file-1' } })
  assert.equal(await first(MODELS[3]!), { fileData: { mimeType: 'application/pdf', fileUri: 'file-1' } })
  const model: Stage = resolveModel(MODELS[2]!, { apiKey: 'k', fetch: mockProvider().fetch })
  assert.match((await collect(ask(model, prompt as any))).error!.message, 'takes no document by id')
})

const CLIENT_CALLS = [
  { name: 'bash', input: { command: 'ls' } },
  { name: 'str_replace_based_edit_tool', input: { command: 'view', path: 'a' } },
  { name: 'sql', input: { input: 'SELECT "1"' } },
  { name: 'apply_patch', input: { type: 'delete_file', path: 'a' } },
  { name: 'shell', input: { commands: ['ls', 'sleep 9'], max_output_length: 99 } },
]

function clientTools(inputs: unknown[]) {
  const giving = (output: () => unknown) => ({ execute: (input: unknown) => (inputs.push(input), output()) })
  return [
    anthropicBash(giving(() => 'a')),
    anthropicTextEditor(giving(() => 'b')),
    openaiCustomTool({ name: 'sql', grammar: { syntax: 'regex', definition: 'SELECT .*' }, ...giving(() => '1') }),
    openaiApplyPatch(giving(() => Promise.reject(new Error('No such file')))),
    openaiShell(
      giving(() => [
        { stdout: 'a', exitCode: 2 },
        { stdout: '', timedOut: true },
      ]),
    ),
  ]
}

for (const name of MODELS) {
  test(`${name}: the tools that any provider defines run with the caller's execute`, async () => {
    const inputs: unknown[] = []
    const [first, second] = await converse(name, clientTools(inputs), CLIENT_CALLS)
    assert.equal(
      inputs,
      CLIENT_CALLS.map(({ input }) => input),
    )
    if (name.startsWith('anthropic'))
      assert.equal(
        first!.tools.slice(0, 3).map(({ type }: any) => type),
        ['bash_20250124', 'text_editor_20250728', undefined],
      )
    if (!name.startsWith('openai')) return
    assert.equal(
      first!.tools.map(({ type }: any) => type),
      ['function', 'function', 'custom', 'apply_patch', 'shell'],
    )
    const [custom, patch, shell, , , ...answers] = second!.input.slice(3)
    assert.equal(
      [custom.input, patch.operation, shell.action],
      ['SELECT "1"', CLIENT_CALLS[3]!.input, CLIENT_CALLS[4]!.input],
    )
    assert.equal(
      [answers[0].type, answers[1].status, answers[2].max_output_length],
      ['custom_tool_call_output', 'failed', 99],
    )
    assert.equal(
      answers[2].output.map(({ outcome }: any) => outcome),
      [{ type: 'exit', exit_code: 2 }, { type: 'timeout' }],
    )
  })
}

test('a call that nothing can answer does not end the run as a success, and a hosted shell does not run here', async () => {
  const outputting = (...output: object[]) => read('responses', sse(completed({ output })))
  assert.match((await outputting({ type: 'computer_call', call_id: 'c' })).error!.message, 'computer_call')
  const call = { type: 'shell_call', call_id: 'c', action: { commands: ['ls'] } }
  assert.is((await outputting(call)).reason, 'tool_use')
  const inContainer = { ...call, environment: { type: 'container_reference' } }
  const answered = { type: 'shell_call_output', call_id: 'c', output: [] }
  const { reason, toolCalls, hosted: shown } = await outputting(inContainer, answered)
  assert.equal([reason, toolCalls, shown], ['end', [], [{ id: 'c', name: 'shell', input: call.action, output: [] }]])
})

test.run()
