import { collect, type ModelFacts, type Params } from 'it-harness'
import { fromGenerate, resolveModel, type ResolveOptions } from 'it-harness/models'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { all, ask, chat, delta, saying } from './wire.ts'

const test = suite('facts about models')
const _ = undefined
const tools = ['f', 'g'].map((name) => ({ name, inputSchema: { type: 'object' } }))

/** A model whose service answers a GET with `report`, and a POST with `reply` or a plain "ok". */
function served(
  name: string,
  report: (signal: AbortSignal) => unknown,
  options: ResolveOptions = {},
  reply?: (url: string) => Response | undefined,
) {
  const gets: { url: string; headers: Headers }[] = []
  const posts: { url: string; body: any }[] = []
  async function fetch(given: unknown, init?: RequestInit) {
    const url = String(given)
    if (init?.method === 'GET') {
      gets.push({ url, headers: new Headers(init.headers) })
      return Response.json(await report(init.signal!))
    }
    posts.push({ url, body: JSON.parse(init?.body as string) })
    const protocol = url.endsWith('/responses') ? 'responses' : url.endsWith('/messages') ? 'anthropic' : 'chat'
    return reply?.(url) ?? new Response(saying(protocol, 'ok'))
  }
  const baseURL = name.startsWith('compatible') ? 'http://127.0.0.1:1/v1' : _
  return { model: resolveModel(name, { apiKey: 'key', baseURL, fetch, ...options }), gets, posts }
}

const effort = (level: string) => ({ reasoning: { effort: level } }) as Params

const FITS: [string, Params, object, ModelFacts?][] = [
  ['openai/gpt-6.3-astra', { reasoning: false, temperature: 1 }, { reasoning: { effort: 'low' }, temperature: _ }],
  ['openai/gpt-6.3-astra', { temperature: 0 }, { temperature: _ }],
  ['openai/gpt-6.1-terra', { reasoning: false }, { reasoning: { effort: 'none' } }],
  ['openai/gpt-6-luna', { reasoning: false, temperature: 0 }, { reasoning: { effort: 'none' }, temperature: 0 }],
  ['openai/gpt-5-2025-08-07', effort('max'), { reasoning: { effort: 'high' } }],
  ['openai/gpt-5.2', { temperature: 1 }, { temperature: 1 }],
  ['openai/gpt-4.1', { ...effort('high'), maxTokens: 99_999 }, { reasoning: _, max_output_tokens: 32_768 }],
  ['anthropic/claude-sonnet-4-6', effort('xhigh'), { output_config: { effort: 'high' } }],
  ['anthropic/claude-fable-5-2', { tools, toolChoice: 'required' }, { tool_choice: { type: 'auto' } }],
  ['anthropic/claude-opus-5', { tools, toolChoice: 'required' }, { tool_choice: { type: 'any' } }],
  [
    'anthropic/claude-haiku-4-5',
    { tools, toolChoice: 'required', ...effort('low') },
    { thinking: { type: 'disabled' } },
  ],
  ['anthropic/claude-opus-4-1', { reasoning: { budgetTokens: 30_000 } }, { max_tokens: 32_000 }],
  ['openrouter/anthropic/claude-opus-5.5', { reasoning: false }, { reasoning: { effort: 'low' } }],
  ['deepseek/deepseek-v4-pro', { tools, toolChoice: 'required' }, { thinking: { type: 'disabled' } }],
  ['groq/openai/gpt-oss-20b', { reasoning: false }, { reasoning_effort: 'low' }],
  ['groq/qwen/qwen3-32b', effort('high'), { reasoning_effort: 'default' }],
  ['google/gemini-2.5-flash', { reasoning: false }, { reasoning_effort: 'none' }],
  ['compatible/m', effort('max'), { reasoning_effort: 'medium' }, { efforts: ['low', 'medium'] }],
  ['compatible/m', {}, { max_tokens: 2048 }, { contextWindowSize: 4096 }],
  ['compatible/m', { maxTokens: 3000 }, { max_tokens: 3000 }, { contextWindowSize: 4096 }],
  ['compatible/m', { maxTokens: 9000 }, { max_tokens: 2048 }, { contextWindowSize: 4096 }],
]

test('a setting becomes the nearest that the model takes, with no extra request', async () => {
  for (const [name, params, fields, facts] of FITS) {
    const { model, gets, posts } = served(name, () => ({}), { facts })
    await collect(ask(model, 'hi', params))
    const got = Object.fromEntries(Object.keys(fields).map((key) => [key, posts[0]!.body[key]]))
    assert.equal([got, gets], [fields, []], `${name} ${JSON.stringify(got)}`)
  }
})

test('a choice that cannot be forced is an event, and a named one becomes a word on a local server', async () => {
  const params = { tools, toolChoice: { name: 'g' } }
  const [first] = await all(ask(served('anthropic/claude-opus-5-6', () => ({})).model, 'hi', params))
  assert.match(JSON.stringify(first), /setting_changed.*toolChoice/)
  const { model, posts } = served('compatible/m', () => ({}))
  await collect(ask(model, 'hi', params))
  assert.equal(
    [posts[0]!.body.tool_choice, posts[0]!.body.tools.map((tool: any) => tool.function.name)],
    ['required', ['g']],
  )
})

test('the default cap leaves room for the prompt, for a plug-in too', async () => {
  const model = fromGenerate({ contextWindowSize: 8000, generate: ({ params }) => String(params.maxTokens) })
  const cap = Number((await collect(ask(model, 'word'.repeat(5000)))).text)
  assert.ok(cap > 500 && cap <= 3000, String(cap))
})

test("the user's word goes over the service's, and that over the table", async () => {
  const report = () => ({ max_input_tokens: 5000, max_tokens: 700 })
  const { model, gets, posts } = served('anthropic/claude-opus-5-6', report, {
    contextWindowSize: 9000,
    headers: { 'x-a': 'b' },
  })
  const [facts] = await Promise.all([model.info!.lookUp!(), model.info!.lookUp!()])
  await model.info!.lookUp!()
  assert.equal([facts.contextWindowSize, facts.maxOutputTokens, facts.boundThinking], [9000, 700, true])
  const seen = gets.map(({ url, headers }) => [url, headers.get('authorization'), headers.get('x-a')])
  assert.equal(seen, [['https://api.anthropic.com/v1/models/claude-opus-5-6', 'Bearer key', 'b']])
  await collect(ask(model))
  assert.is(posts[0]!.body.max_tokens, 700)
})

test('Anthropic is asked about a model that the table lacks, once a setting depends on it', async () => {
  const yes = { supported: true }
  const { model, gets, posts } = served('anthropic/claude-opus-9', () => ({
    capabilities: { effort: { ...yes, low: yes, medium: yes } },
  }))
  await collect(ask(model))
  assert.is(gets.length, 0)
  await collect(ask(model, 'hi', effort('max')))
  assert.equal([gets.length, posts[1]!.body.output_config], [1, { effort: 'medium' }])
})

test('reads the reports of OpenRouter, llama-server and vLLM', async () => {
  const entry = {
    id: 'a/b',
    context_length: 300,
    top_provider: { max_completion_tokens: 30 },
    architecture: { input_modalities: ['text'] },
  }
  const { model } = served('openrouter/a/b:nitro', () => ({ data: [{ id: 'a/c' }, entry] }))
  const facts = await model.info!.lookUp!()
  assert.equal([facts.contextWindowSize, facts.maxOutputTokens], [300, 30])
  const { error } = await collect(ask(model, { role: 'user', content: [{ type: 'image', data: 'iVBORw0KGgo=' }] }))
  assert.match(error!.message, 'takes no image')
  for (const data of [
    [{ id: 'file.gguf', meta: { n_ctx: 512 } }],
    [{ id: 'other' }, { id: 'm', max_model_len: 512 }],
  ]) {
    assert.is((await served('compatible/m', () => ({ data })).model.info!.lookUp!()).contextWindowSize, 512)
  }
})

test('a failed lookup costs nothing and is not repeated, and a cancelled one ends its request', async () => {
  for (const report of [
    () => Promise.reject(new Error('down')),
    () => null,
    () => ({ data: [7, { max_model_len: 'x' }] }),
  ]) {
    const { model, gets } = served('compatible/m', report)
    await model.info!.lookUp!()
    assert.equal([(await model.info!.lookUp!()).contextWindowSize, gets.length], [_, 1])
  }
  const signals: AbortSignal[] = []
  const { model } = served('compatible/m', (signal) =>
    signals.push(signal) > 1 ? { data: [{ max_model_len: 9 }] } : new Promise(() => {}),
  )
  const controller = new AbortController()
  const waiting = model.info!.lookUp!(controller.signal)
  controller.abort()
  assert.equal([(await waiting).contextWindowSize, signals[0]!.aborted], [_, true])
  assert.is((await model.info!.lookUp!()).contextWindowSize, 9)
})

const loaded = { models: [{ name: 'm:latest', context_length: 4096 }] }
const counting = (prompt_tokens: number) => () =>
  new Response(chat({ ...delta({ content: 'ok' }, 'stop'), usage: { prompt_tokens } }))
const overflow = { cause: 'context', limit: 4096 }

test('a prompt that Ollama would cut is an overflow, before any text, whether or not the model is loaded', async () => {
  for (const needsLoading of [false, true]) {
    const { model, gets, posts } = served('ollama/m', () =>
      needsLoading && posts.length === 0 ? { models: [] } : loaded,
    )
    const frames = await all(ask(model, 'word '.repeat(9000)))
    const { error } = await collect(frames)
    assert.equal(
      [frames.length, error?.kind, error?.refusal, posts.length],
      [1, 'context_overflow', overflow, +needsLoading],
    )
    assert.match(gets[0]!.url, /\d\/api\/ps$/)
  }
})

test("Ollama's own count shows a cut that the estimate missed, and sharpens the next estimate", async () => {
  const full = served('ollama/m', () => loaded, {}, counting(4096))
  assert.equal((await collect(ask(full.model, '7'.repeat(5000)))).error?.refusal, overflow)

  const { model, posts } = served('ollama/m', () => loaded, {}, counting(3000))
  const first = '7'.repeat(3000)
  const { messages } = await collect(ask(model, first))
  assert.equal([(await collect(ask(model, [first, ...messages, first]))).error?.refusal, posts.length], [overflow, 1])
  assert.is((await collect(ask(model, 'word '.repeat(1200)))).text, 'ok')
})

test('at another URL, tools go by the protocol that the model needs, or by Chat where the gateway has no other', async () => {
  const baseURL = 'http://127.0.0.1:1/v1'
  const paths = (posts: { url: string }[]) => posts.map(({ url }) => url.slice(baseURL.length))
  const full = served('openai/gpt-5.6-sol', () => ({}), { baseURL })
  for (const params of [{}, { tools }]) await collect(ask(full.model, 'hi', params))
  assert.equal(paths(full.posts), ['/chat/completions', '/responses'])

  const old = served(
    'openai/gpt-5.6-sol',
    () => ({}),
    { baseURL },
    (url) => (url.endsWith('/responses') ? new Response('', { status: 404 }) : _),
  )
  for (const prompt of ['one', 'two']) assert.is((await collect(ask(old.model, prompt, { tools }))).text, 'ok')
  assert.equal(paths(old.posts), ['/responses', '/chat/completions', '/chat/completions'])
  assert.is(old.posts[1]!.body.reasoning_effort, 'none')
})

test('a local model has its think tags read, and any other does not', async () => {
  const reply = () => new Response(saying('chat', '<think>Hm</think>Yes'))
  const textOf = async (name: string, facts?: ModelFacts) =>
    (await collect(ask(served(name, () => ({}), { facts }, reply).model))).text
  assert.equal([await textOf('ollama/m'), await textOf('compatible/m')], ['Yes', 'Yes'])
  assert.match(await textOf('groq/m'), '<think>')
  assert.match(await textOf('compatible/m', { local: false }), '<think>')
})

test.run()
