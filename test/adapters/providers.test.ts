import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import Anthropic from '@anthropic-ai/sdk'
import { collect, type Stage } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { fromGenerate, registerProvider, resolveModel } from 'it-harness/models'
import { openaiChat } from 'it-harness/openai'
import OpenAI from 'openai'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { ask, replying, saying } from './wire.ts'

const test = suite('providers')

const environment = process.env
test.afterEach(() => (process.env = environment))

async function requestOf(make: (fetch: typeof globalThis.fetch) => Stage) {
  const { fetch, requests } = replying('')
  await collect(ask(make(fetch)))
  const { url, headers } = requests[0]!
  return { url, key: headers.get('authorization'), headers: JSON.stringify([...headers]) }
}

const KNOWN = {
  anthropic: ['ANTHROPIC_API_KEY', 'https://api.anthropic.com/v1/messages'],
  openai: ['OPENAI_API_KEY', 'https://api.openai.com/v1/responses'],
  google: ['GEMINI_API_KEY', 'https://generativelanguage.googleapis.com/v1beta/openai/chat/completions'],
  deepseek: ['DEEPSEEK_API_KEY', 'https://api.deepseek.com/chat/completions'],
  openrouter: ['OPENROUTER_API_KEY', 'https://openrouter.ai/api/v1/chat/completions'],
  groq: ['GROQ_API_KEY', 'https://api.groq.com/openai/v1/chat/completions'],
  mistral: ['MISTRAL_API_KEY', 'https://api.mistral.ai/v1/chat/completions'],
  xai: ['XAI_API_KEY', 'https://api.x.ai/v1/chat/completions'],
} as const
const ALL_KEYS = Object.fromEntries(Object.entries(KNOWN).map(([name, [variable]]) => [variable, `secret-${name}`]))

for (const [name, [variable, url]] of Object.entries(KNOWN)) {
  test(`${name} reads its own variable, and names it when it is missing`, async () => {
    process.env = { ...ALL_KEYS }
    const request = await requestOf((fetch) => resolveModel(`${name}/m`, { fetch }))
    assert.equal([request.url, request.key], [url, `Bearer secret-${name}`])
    process.env[variable] = ' '
    assert.throws(
      () => resolveModel(`${name}/m`),
      new RegExp(`^No API key for ${name}: set ${variable}, or pass apiKey$`),
    )
  })
}

test("nothing of one provider's reaches another's URL", async () => {
  const custom = 'X-Gateway: secret-header'
  process.env = {
    ...ALL_KEYS,
    OPENAI_ORG_ID: 'secret-org',
    OPENAI_CUSTOM_HEADERS: custom,
    ANTHROPIC_CUSTOM_HEADERS: custom,
  }
  const baseURL = 'https://other.example/v1'
  const makers: ((fetch: typeof globalThis.fetch) => Stage)[] = [
    (fetch) => resolveModel('ollama/m', { fetch }),
    (fetch) => resolveModel('compatible/m', { fetch, baseURL }),
    (fetch) => resolveModel('openai/m', { fetch, baseURL: 'https://api.x.ai/v1' }),
    (fetch) => resolveModel('groq/m', { fetch, apiKey: 'given' }),
    (fetch) => openaiChat({ model: 'm', fetch, baseURL }),
    (fetch) => anthropic({ model: 'm', fetch, baseURL }),
  ]
  for (const make of makers) assert.not.match((await requestOf(make)).headers, /secret|Bearer none/)
  assert.is((await requestOf(makers[3]!)).key, 'Bearer given')
  const byURL = await requestOf((fetch) => openaiChat({ model: 'm', fetch, baseURL: 'https://api.x.ai/v1' }))
  assert.is(byURL.key, 'Bearer secret-xai')
})

test('says so when a refusal comes from a URL that got no key', async () => {
  const fetch = async () => new Response('Who are you?', { status: 401 })
  const { error } = await collect(ask(openaiChat({ model: 'm', fetch, baseURL: 'https://other.example' })))
  assert.match(error!.message, /Who are you.*pass apiKey/)
})

test('a URL that is given with the provider, or in its variable, is its proxy', async () => {
  process.env = { ...ALL_KEYS, ANTHROPIC_BASE_URL: 'https://proxy.example', OLLAMA_HOST: 'box' }
  const proxied = await requestOf((fetch) => resolveModel('openai/m', { fetch, baseURL: 'https://proxy.example/v1' }))
  assert.equal([proxied.url, proxied.key], ['https://proxy.example/v1/chat/completions', 'Bearer secret-openai'])
  const configured = await requestOf((fetch) => anthropic({ model: 'm', fetch }))
  assert.equal([configured.url, configured.key], ['https://proxy.example/v1/messages', 'Bearer secret-anthropic'])
  assert.is(
    (await requestOf((fetch) => resolveModel('ollama/m', { fetch }))).url,
    'http://box:11434/v1/chat/completions',
  )
  assert.match((await requestOf((fetch) => resolveModel('xai/m', { fetch, protocol: 'responses' }))).url, /responses$/)
})

test('a mistake throws where the model is built', () => {
  process.env = {}
  assert.throws(() => resolveModel('gpt-5'), /provider\/model/)
  assert.throws(() => resolveModel('nobody/m'), /Unknown provider "nobody".*anthropic, openai/)
  assert.throws(() => resolveModel('compatible/m'), /base URL/)
  assert.throws(() => resolveModel('ollama/m', { baseURL: 'localhost:1' }), /http:\/\//)
  assert.throws(() => anthropic({ model: 'm' }), /ANTHROPIC_API_KEY/)
  assert.throws(() => anthropic({ model: '', apiKey: 'k' }), /model must be/)
  assert.throws(() => openaiChat({ model: 'm', apiKey: 'a\nb' }), /line break/)
  assert.throws(() => registerProvider('x', { protocol: 'grpc' as 'chat' }), /protocol must be/)
})

test('a model says what it is before it is loaded', () => {
  const { provider, model, structuredOutput } = resolveModel('openrouter/vendor/m:free', { apiKey: 'k' }).info!
  assert.equal([provider, model, structuredOutput], ['openrouter', 'vendor/m:free', true])
  assert.is(resolveModel('anthropic/claude-haiku-4-5', { apiKey: 'k' }).info?.contextWindowSize, 200_000)
})

test('users register providers as data or as a function', async () => {
  process.env = { ACME_KEY: 'acme-key' }
  const editBody = (body: object) => ({ ...body, tier: 'fast' })
  registerProvider('acme', { protocol: 'chat', baseURL: 'https://acme.example/v1', apiKeyEnv: ['ACME_KEY'], editBody })
  const { fetch, requests } = replying(saying('chat', 'ok'))
  assert.is((await collect(ask(resolveModel('acme/m', { fetch })))).text, 'ok')
  assert.equal([requests[0]!.headers.get('authorization'), requests[0]!.body.tier], ['Bearer acme-key', 'fast'])

  registerProvider('echo', ({ model }) => fromGenerate(() => model))
  assert.is((await collect(ask(resolveModel('echo/words')))).text, 'words')
})

test("a client of the user's own makes the request, once", async () => {
  process.env = {}
  const { fetch, requests } = replying(() => Response.json({ error: { message: 'Not own-secret' } }, { status: 500 }))
  const settings = { apiKey: 'own-secret', fetch, maxRetries: 3 }
  for (const model of [
    anthropic({ model: 'm', client: new Anthropic(settings) }),
    openaiChat({ model: 'm', client: new OpenAI(settings) }),
  ]) {
    const { error } = await collect(ask(model))
    assert.equal([error?.kind, error?.message, requests.splice(0).length], ['server', 'Not [redacted]', 1])
  }
})

test('resolveModel loads one SDK, at the first call', async () => {
  const hook = `export function resolve(name, context, next) {
    if (name === 'openai' || name === '@anthropic-ai/sdk') throw new Error('loaded ' + name)
    return next(name, context)
  }`
  const program = `
    (await import('node:module')).register('data:text/javascript,' + encodeURIComponent(${JSON.stringify(hook)}))
    const { resolveModel } = await import('./src/models/providers.ts')
    const model = resolveModel('groq/m', { apiKey: 'k', fetch: async () => new Response('') })
    for await (const { content } of model([{ type: 'TEXT', content: { text: 'hi' } }])) console.log(content.message)`
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--import',
    'tsx',
    '--input-type=module',
    '-e',
    program,
  ])
  assert.is(stdout.trim(), 'loaded openai')
})

test.run()
