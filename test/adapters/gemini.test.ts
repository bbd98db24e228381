import { collect, tool, type Params } from 'it-harness'
import { gemini } from 'it-harness/google'
import { agent } from 'it-harness/harnesses'
import { registerProvider, resolveModel } from 'it-harness/models'
import { checkRequest, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { geminiApi as builtIn } from '../../src/adapters/providers.ts'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { ask, build, parts, read, replying, saying, sent, sentAfter, serve, sse } from './wire.ts'

const test = suite('Gemini')
const model = 'gemini-3.8-flash'
const add = tool({ name: 'add', inputSchema: { type: 'object', properties: { a: { const: 1 } } }, execute: () => 2 })
const STREAM = `models/${model}:streamGenerateContent?alt=sse`

async function requestOf(make: (fetch: any) => any) {
  const { fetch, requests } = replying(saying('gemini', 'ok'))
  await collect(ask(make(fetch)))
  const [{ url, headers }] = requests as [(typeof requests)[0]]
  return [url, headers.get('x-goog-api-key'), headers.get('authorization')]
}

test('a key from the environment goes to the Gemini API alone, and a token to Vertex', async () => {
  process.env.GEMINI_API_KEY = 'from-env'
  try {
    const home = [`https://generativelanguage.googleapis.com/v1beta/${STREAM}`, 'from-env', null]
    assert.equal(await requestOf((fetch) => gemini({ model, fetch })), home)
    assert.equal(await requestOf((fetch) => resolveModel(`gemini/models/${model}`, { fetch })), home)
    assert.equal(await requestOf((fetch) => gemini({ model, fetch, baseURL: 'http://127.0.0.1:9' })), [
      `http://127.0.0.1:9/v1beta/${STREAM}`,
      null,
      null,
    ])
    const vertex = { project: 'p', location: 'us-east5' }
    assert.equal(await requestOf((fetch) => gemini({ model, fetch, vertex, token: async () => 'fresh' })), [
      `https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/google/${STREAM}`,
      null,
      'Bearer fresh',
    ])
    assert.match(
      (await requestOf((fetch) => resolveModel(`google/${model}`, { fetch })))[0]!,
      /openai\/chat\/completions$/,
    )
  } finally {
    delete process.env.GEMINI_API_KEY
  }
  assert.throws(() => gemini({ model, vertex: { project: 'p' } }), /needs a token/)
  assert.throws(() => gemini({ model, vertex: { project: 'p', location: 'a.example/' }, token: 't' }), /a location/)
})

test("a user's own provider named gemini stands, and does not change gemini()", async () => {
  try {
    registerProvider('gemini', () => scripted('Mine.'))
    assert.is((await collect(ask(resolveModel('gemini/m')))).text, 'Mine.')
    registerProvider('gemini', { protocol: 'chat', baseURL: 'http://127.0.0.1:9/v1' })
    assert.match((await requestOf((fetch) => resolveModel('gemini/m', { fetch })))[0]!, /chat\/completions$/)
    assert.match(
      (await requestOf((fetch) => gemini({ model, apiKey: 'k', fetch })))[0]!,
      'googleapis.com/v1beta/models',
    )
  } finally {
    registerProvider('gemini', builtIn)
  }
})

test('a token never shows in an error, and one that cannot be had is an auth error', async () => {
  const failing = (
    token: any,
    fetch = replying(() => Response.json({ error: { message: 'Bad: secret-token' } }, { status: 401 })).fetch,
  ) => collect(ask(gemini({ model, vertex: { project: 'p' }, token, fetch })))
  assert.is((await failing(() => 'secret-token')).error?.message, 'Bad: [redacted]')
  for (const token of [() => Promise.reject(new Error('Expired')), () => null, 'secret\ntoken']) {
    const { error } = await failing(token)
    assert.equal([error?.kind, error?.message.includes('secret')], ['auth', false])
  }
})

test('the key does not follow a redirect', async () => {
  let count = 0
  const { baseURL, close } = await serve(
    (_, response) => (count++, response.writeHead(307, { location: '/other' }).end('Moved')),
  )
  const { error } = await collect(ask(gemini({ model, apiKey: 'test-key', baseURL })))
  close()
  assert.equal([count, error?.status], [1, 307])
})

test('a conversation with thoughts, parallel calls and attachments passes the strict mock, on both services', async () => {
  const look = tool({
    name: 'look',
    inputSchema: {},
    execute: () => ({ type: 'image', mediaType: 'image/png', data: 'iVBORw0KGg' }),
  })
  for (const where of [{ apiKey: 'k' }, { vertex: { project: 'p' }, token: 't' }]) {
    const { fetch, requests } = mockProvider({ reasoning: 'Hm.', calls: [{ name: 'add' }, { name: 'look' }] }, 'Two.')
    const result = await agent({
      model: gemini({ model, fetch, ...where }),
      system: 'Be brief.',
      tools: [add, look],
    }).run('Go.')
    assert.equal([result.error, result.text], [undefined, 'Two.'])
    const { contents, tools, systemInstruction } = requests[1]!.body
    assert.equal(
      contents.map((each: any) => each.parts.length),
      [1, 2, 2, 2],
    )
    assert.equal(
      contents[1].parts.map((part: any) => part.thoughtSignature),
      ['bW9jaw==', undefined],
    )
    assert.is('id' in contents[2].parts[0].functionResponse, 'apiKey' in where)
    assert.equal(
      [tools[0].functionDeclarations[0].parametersJsonSchema.properties, systemInstruction],
      [{ a: { enum: [1] } }, { parts: [{ text: 'Be brief.' }] }],
    )
  }
})

test("another model's calls get the stand-in signature, even at the start of a conversation", async () => {
  const call = { type: 'tool_call', id: 'a.b', name: 'add', input: {} } as const
  const body = await sent('gemini', [{ role: 'assistant', content: [call] }], {}, { model })
  assert.equal(checkRequest('gemini', body, { model }), [])
})

test('each signature goes back on the part that it came with', async () => {
  const code = { executableCode: { code: '1' }, thoughtSignature: 'c' }
  const reply = parts([
    { text: 'Hm', thought: true, thoughtSignature: 'a' },
    { text: 'Unsigned', thought: true },
    code,
    { text: 'Yes' },
    { text: '', thoughtSignature: 'b' },
  ])
  assert.equal((await sentAfter('gemini', reply)).contents[1].parts, [
    { thought: true, thoughtSignature: 'a', text: 'Hm' },
    code,
    { text: 'Yes', thoughtSignature: 'b' },
  ])
})

test('reasoning is a level or a budget, as the model takes it', async () => {
  const cases: [string, Params['reasoning'], object | undefined][] = [
    [model, undefined, undefined],
    [model, { effort: 'max' }, { includeThoughts: true, thinkingLevel: 'high' }],
    [model, { budgetTokens: 100 }, { includeThoughts: true, thinkingLevel: 'low' }],
    [model, false, { includeThoughts: true, thinkingLevel: 'low' }],
    ['gemini-2.5-flash', false, { thinkingBudget: 0 }],
    ['gemini-2.5-flash', { effort: 'max' }, { includeThoughts: true, thinkingBudget: 8192 }],
    ['gemini-2.5-pro', false, { includeThoughts: true, thinkingBudget: 2048 }],
    ['gemini-2.0-flash', { effort: 'low' }, undefined],
  ]
  for (const [name, reasoning, expected] of cases) {
    const body = await sent('gemini', 'hi', { reasoning }, { model: name })
    assert.equal(
      [body.generationConfig.thinkingConfig, checkRequest('gemini', body, { model: name })],
      [expected, []],
      name,
    )
  }
})

test('structured output is JSON with its schema', async () => {
  const schema = { type: 'object', properties: { a: { $ref: '#/$defs/a' } }, $defs: { a: { type: 'string' } } }
  const { generationConfig } = await sent('gemini', 'hi', { outputSchema: { name: 'n', schema } })
  assert.is(generationConfig.responseMimeType, 'application/json')
  assert.equal(generationConfig.responseJsonSchema, { type: 'object', properties: { a: { type: 'string' } } })
})

test('a long number reaches the tool and goes back with its digits', async () => {
  const reply = parts([{ functionCall: { name: 'f', args: { id: 0 } } }]).replace('"id":0', '"id":1234567890123456789')
  const { toolCalls, messages } = await read('gemini', reply)
  assert.equal(toolCalls[0]!.input, { id: '1234567890123456789' })
  let body = ''
  const fetch = async (_: unknown, init: any) => ((body = init.body), new Response(saying('gemini', 'ok')))
  await collect(ask(build('gemini', { fetch }), ['hi', ...messages]))
  assert.match(body, '"args":{"id":1234567890123456789}')
})

test('a long number that came as a double is marked, so that its call does not run', async () => {
  const id = Number('1234567890123456789')
  for (const given of [{ args: { id } }, { partialArgs: [{ jsonPath: '$.id', numberValue: id }] }]) {
    const { toolCalls } = await read('gemini', parts([{ functionCall: { name: 'f', ...given } }]))
    assert.is(toolCalls[0]!.malformed, '{"id":1234567890123456800}')
  }
})

test('streamed arguments are assembled, and do not run when the limit cuts them off', async () => {
  const values = [
    ['$.a[0].b', 'x'],
    ['$.a[0].b', 'y'],
    ['$.__proto__.c', 'z'],
  ]
  const pieces = [
    { functionCall: { name: 'f', willContinue: true } },
    ...values.map(([jsonPath, stringValue]) => ({
      functionCall: { partialArgs: [{ jsonPath, stringValue }], willContinue: true },
    })),
  ]
  assert.is(
    JSON.stringify((await read('gemini', parts(pieces))).toolCalls[0]!.input),
    '{"a":[{"b":"xy"}],"__proto__":{"c":"z"}}',
  )
  const cut = await read('gemini', parts(pieces, { finishReason: 'MAX_TOKENS' }))
  assert.equal([cut.reason, cut.toolCalls], ['max_tokens', []])
})

test('a stream that goes on after a STOP and is then cut is not a whole reply', async () => {
  const more = sse({ candidates: [{ content: { parts: [{ text: 'And' }] } }] })
  assert.is((await read('gemini', saying('gemini', 'One.') + more)).error?.kind, 'truncated')
})

test('checkRequest refuses a body for a reason that the adapter then knows by its cause', async () => {
  const user = { role: 'user', parts: [{ text: 'hi' }] }
  const call = { role: 'model', parts: [{ functionCall: { name: 'f' }, thought_signature: 's' }] }
  const result = { role: 'user', parts: [{ function_response: { name: 'f', response: {} } }] }
  const declaring = (parameters: object, ...more: object[]) => ({
    tools: [{ functionDeclarations: [{ name: 'f', parameters }] }, ...more],
  })
  assert.equal(checkRequest('gemini', { contents: [user, call, result] }, { model }), [])
  const cases: [cause: string, body: object][] = [
    ['reasoning', { contents: [user, { role: 'model', parts: [{ functionCall: { name: 'f' } }] }, result] }],
    ['tool_pairing', { contents: [user, call, user] }],
    ['tool_pairing', { contents: [user, result] }],
    ['turn_order', { contents: [call, result] }],
    ['schema', declaring({ type: 'object', properties: { a: { type: 'array' } } })],
    ['tools', declaring({ type: 'object' }, { googleSearch: {} })],
    ['setting', { generationConfig: { thinkingConfig: { thinkingLevel: 'minimal' } } }],
    ['attachment', { contents: [{ parts: [{ inlineData: { data: 'AA==' } }] }] }],
    ['output_schema', { generationConfig: { responseJsonSchema: {} } }],
  ]
  for (const [cause, body] of cases) {
    const [message] = checkRequest('gemini', { contents: [user], ...body }, { model })
    const { error } = await read('gemini', () => Response.json({ error: { code: 400, message } }, { status: 400 }))
    assert.is(error?.refusal?.cause, cause, message)
  }
  for (const body of [{}, { contents: [{ role: 'assistant', parts: [] }] }, { contents: 3, messages: [] }]) {
    assert.ok(checkRequest('gemini', body).length > 0)
  }
})

test('an overflow names the window, a cap that is too high its limit, and a rate limit its wait', async () => {
  const { fetch } = mockProvider().strict({ facts: { contextWindowSize: 10 } })
  const { error } = await collect(ask(build('gemini', { fetch }), 'word '.repeat(20)))
  assert.equal([error?.kind, error?.refusal], ['context_overflow', { cause: 'context', limit: 10 }])
  const failing = async (code: number, more: object) =>
    (await read('gemini', () => Response.json({ error: { code, ...more } }, { status: code }))).error
  const message =
    'Unable to submit request because it has a maxOutputTokens value of 16384 but the supported range is from 1 (inclusive) to 8193 (exclusive).'
  assert.equal((await failing(400, { message }))?.refusal, { cause: 'output_cap', limit: 8192 })
  assert.is((await failing(429, { message: 'Slow down', details: [{ retryDelay: '48s' }] }))?.retryAfterMs, 48_000)
})

test('Google’s own words for an overflow, a large request, a lost file and a cancel are known', async () => {
  const cases: [number, string, string, object?][] = [
    [
      400,
      'The input token count is 9000 but model only supports up to 8192.',
      'context_overflow',
      { cause: 'context', limit: 8192 },
    ],
    [400, 'Request payload size exceeds the limit: 20971520 bytes.', 'context_overflow', { cause: 'request_size' }],
    [400, 'The document has no pages.', 'invalid_request', { cause: 'attachment' }],
    [
      403,
      'You do not have permission to access the File a1 or it may not exist.',
      'invalid_request',
      { cause: 'attachment' },
    ],
    [403, 'The caller does not have permission', 'auth'],
    [499, 'The operation was cancelled.', 'server'],
  ]
  for (const [status, message, kind, refusal] of cases) {
    const { error } = await read('gemini', () => Response.json({ error: { code: status, message } }, { status }))
    assert.equal([error?.kind, error?.refusal, error?.retryable], [kind, refusal, status === 499], message)
  }
  const { error } = await read('gemini', () => new Response('', { status: 502 }))
  assert.match(error!.message, 'status 502')
})

test('the mock also answers generateContent, as JSON', async () => {
  const provider = mockProvider('Hello.')
  const body = JSON.stringify({ contents: [{ parts: [{ text: 'hi' }] }] })
  const reply: any = await (
    await provider.fetch('http://127.0.0.1:9/v1beta/models/m:generateContent', { method: 'POST', body })
  ).json()
  assert.equal([reply.candidates[0].content.parts, provider.openConnections], [[{ text: 'Hello.' }], 0])
})

test.run()
