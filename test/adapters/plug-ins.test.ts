import { createGoogleGenerativeAI } from '@ai-sdk/google'
import { collect, text, tool, type ModelRequest } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fromAiSdk, fromGenerate } from 'it-harness/models'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { ask, replying, sse } from './wire.ts'

const test = suite('AI SDK models and generate()')

const tools = [
  tool({ name: 'get weather', description: 'Weather', inputSchema: { type: 'object' }, execute: () => 'sunny' }),
]
const gemini = (fetch: typeof globalThis.fetch) =>
  fromAiSdk(createGoogleGenerativeAI({ apiKey: 'test-key', fetch })('gemini-2.5-flash'))
const usageMetadata = {
  promptTokenCount: 10,
  candidatesTokenCount: 2,
  thoughtsTokenCount: 3,
  cachedContentTokenCount: 4,
}
const parts = (parts: object[], finishReason?: string) => ({
  candidates: [{ content: { role: 'model', parts }, finishReason }],
  usageMetadata,
})

test('an agent runs on the real Google provider, which gets its signature back', async () => {
  const call = () => ({
    functionCall: { name: requests[0]!.body.tools[0].functionDeclarations[0].name, args: { x: 1 } },
    thoughtSignature: 'sig',
  })
  const { fetch, requests } = replying(
    () => new Response(sse(parts([{ text: 'Hm', thought: true }]), parts([call()], 'STOP'))),
    sse(parts([{ text: 'Sun' }]), parts([{ text: 'ny' }], 'STOP')),
  )
  const model = gemini(fetch)
  const result = await agent({ model, system: 'Rules', tools }).run({
    role: 'user',
    content: [{ type: 'image', data: 'iVBORw0KGgo=' }],
  })

  assert.equal([result.text, result.reason, model.info?.provider], ['Sunny', 'end', 'google'])
  assert.equal(result.usage, {
    inputTokens: 20,
    outputTokens: 10,
    cacheReadTokens: 8,
    reasoningTokens: 6,
    contextWindowSize: 1_048_576,
  })
  assert.equal(JSON.parse(JSON.stringify(result)), result)
  const { systemInstruction, contents } = requests[1]!.body
  assert.equal(systemInstruction.parts, [{ text: 'Rules' }])
  assert.equal(contents[0].parts, [{ inlineData: { mimeType: 'image/png', data: 'iVBORw0KGgo=' } }])
  assert.equal([contents[1].parts[0].text, contents[1].parts[1].thoughtSignature], ['Hm', 'sig'])
  assert.match(JSON.stringify(contents[2]), 'sunny')
})

test("an AI SDK model's failures have kinds, and its cut stream is no success", async () => {
  const limited = () =>
    Response.json(
      { error: { code: 429, message: 'Slow down', status: 'RESOURCE_EXHAUSTED' } },
      { status: 429, headers: { 'retry-after': '3' } },
    )
  assert.equal((await collect(ask(gemini(replying(limited).fetch)))).error, {
    message: 'Slow down',
    source: 'google',
    kind: 'rate_limit',
    retryable: true,
    status: 429,
    retryAfterMs: 3000,
  })
  const cut = await collect(ask(gemini(replying(sse(parts([{ text: 'Su' }]))).fetch)))
  assert.equal([cut.text, cut.error?.kind], ['Su', 'truncated'])
  const interrupted = handMade('v4', [{ type: 'finish', finishReason: { unified: 'interrupted' } }])
  assert.is((await collect(ask(interrupted))).error?.kind, 'truncated')
  assert.throws(() => fromAiSdk('google/gemini' as never), /language model object/)
})

function handMade(specificationVersion: string, stream: object[], seen: any[] = []) {
  const doStream = async (options: unknown) => (seen.push(options), { stream: ReadableStream.from(stream) })
  return fromAiSdk({ specificationVersion, provider: 'own', modelId: 'm', doStream })
}

test('reads version 2, where a call that never completes gives none', async () => {
  const { toolCalls, reason, usage } = await collect(
    ask(
      handMade('v2', [
        { type: 'tool-input-start', id: 'a', toolName: 'f' },
        { type: 'tool-input-delta', id: 'a', delta: '{}' },
        { type: 'finish', finishReason: 'length', usage: { inputTokens: 3, outputTokens: 1, cachedInputTokens: 2 } },
      ]),
    ),
  )
  assert.equal([toolCalls, reason, usage], [[], 'max_tokens', { inputTokens: 3, outputTokens: 1, cacheReadTokens: 2 }])
})

test("writes version 4, and sends the provider's own calls back without running them", async () => {
  const seen: any[] = []
  const call = { type: 'tool-call', toolCallId: 's', toolName: 'search', providerExecuted: true }
  const model = handMade(
    'v4',
    [
      { ...call, input: '{}' },
      { type: 'finish', finishReason: { unified: 'stop' } },
    ],
    seen,
  )
  const { toolCalls, messages } = await collect(ask(model))
  await collect(
    ask(model, [{ role: 'user', content: [{ type: 'image', data: 'iVBORw0KGgo=' }] }, ...messages], {
      reasoning: false,
    }),
  )
  assert.equal(toolCalls, [])
  assert.equal([seen[1].reasoning, seen[1].prompt[0].content[0].data], ['none', { type: 'data', data: 'iVBORw0KGgo=' }])
  assert.equal(seen[1].prompt[1].content, [{ ...call, input: {} }])
})

test('an agent runs on a generate function', async () => {
  const generate = ({ messages, params }: ModelRequest) =>
    messages.length === 1
      ? { toolCalls: [{ name: params.tools![0]!.name }], usage: { inputTokens: 1, outputTokens: 2 } }
      : JSON.stringify(messages.at(-1))
  const result = await agent({ model: fromGenerate({ provider: 'own', model: 'm', generate }), tools }).run('hi')
  assert.match(result.text, 'sunny')
  assert.equal([result.reason, result.iterations, result.usage], ['end', 2, { inputTokens: 1, outputTokens: 2 }])
})

test('generate may be a method', async () => {
  class Own {
    words = 'mine'
    generate() {
      return this.words
    }
  }
  assert.is((await collect(ask(fromGenerate(new Own())))).text, 'mine')
})

test('what generate throws is an ERROR, retryable only where it says why', async () => {
  const errorOf = async (generate: () => any) => (await collect(ask(fromGenerate(generate)))).error
  assert.equal(await errorOf(() => Promise.reject(new Error('Bug'))), {
    message: 'Bug',
    source: 'custom',
    kind: 'unknown',
    retryable: false,
  })
  assert.is(
    (await errorOf(() => Promise.reject(Object.assign(new Error('Slow'), { status: 429 }))))?.kind,
    'rate_limit',
  )
  assert.match((await errorOf(() => undefined))!.message, 'must give a string')
})

test('a cancel settles though generate ignores it', async () => {
  const controller = new AbortController()
  const model = fromGenerate(() => new Promise(() => controller.abort()))
  assert.is((await collect(model([text('hi')], controller))).reason, 'aborted')
})

test('a long id that another library has rounded never reaches the tool, and a round quantity does', async () => {
  for (const [digits, expected] of [
    ['1234567890123456789', /may have been rounded/],
    ['50000000000000000000', /sunny/],
  ] as const) {
    const args = `{"id":${digits}}`
    const { fetch } = replying(
      sse(parts([{ functionCall: { name: 'find', args: 'ARGS' } }], 'STOP')).replace('"ARGS"', args),
      sse(parts([{ text: 'Done' }], 'STOP')),
    )
    const generate = () => ({ toolCalls: [{ name: 'find', input: JSON.parse(args) }] })
    for (const model of [gemini(fetch), fromGenerate({ provider: 'own', model: 'm', generate })]) {
      const find = tool({ name: 'find', inputSchema: { type: 'object' }, execute: () => 'sunny' })
      const { messages } = await agent({ model, tools: [find], maxIterations: 1 }).run('Go')
      assert.match(JSON.stringify(messages[1]), expected)
    }
  }
})

test.run()
