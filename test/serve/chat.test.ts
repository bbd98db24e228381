import { end, systemBlocks, tool, type Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { all, closeServers, failure, hello, lookupTool, serve, sseData } from './support.ts'

const test = suite('chat completions')
test.afterEach(closeServers)

const weather = {
  type: 'function' as const,
  function: { name: 'weather', description: 'd', parameters: { type: 'object' } },
}
const flaky = (text?: string): Reply => ({
  text,
  error: { message: 'db at 10.0.0.7', kind: 'network', retryable: true },
})
const retrying = (...script: (Reply | string)[]) => agent({ model: scripted(...script), retry: { baseDelayMs: 0 } })
const contentOf = (events: any[]) => events.map((each) => each.choices?.[0]?.delta.content ?? '').join('')

test('lists agents as models', async () => {
  const { openai } = await serve(scripted(), { agents: { bot: scripted(), 'team/helper': scripted() } })
  assert.equal(
    (await all(openai.models.list())).map(({ id }) => id),
    ['bot', 'team/helper'],
  )
  assert.is((await openai.models.retrieve('team/helper')).id, 'team/helper')
})

test('JSON and the streaming helper give the same answer, with usage summed and the agent’s tools unseen', async () => {
  const script = scripted(
    { text: 'Looking.', reasoning: 'hm', calls: [{ name: 'lookup' }], usage: { inputTokens: 3, outputTokens: 1 } },
    { text: ['Found ', 'it.'], usage: { inputTokens: 5, outputTokens: 2, cacheReadTokens: 3 } },
  )
  const bot: Stage = (input, run) => agent({ model: script.fresh(), tools: [lookupTool().tool] })(input, run)
  const { openai, post } = await serve(bot)
  const body = { model: 'bot', messages: hello }
  const stream = openai.chat.completions.stream({ ...body, stream_options: { include_usage: true } })
  for (const { choices, usage } of [await stream.finalChatCompletion(), await openai.chat.completions.create(body)]) {
    assert.is(choices[0]!.message.content, 'Looking.\n\nFound it.')
    assert.is(choices[0]!.finish_reason, 'stop')
    const details = { cached_tokens: 3 }
    assert.equal(usage, { prompt_tokens: 8, completion_tokens: 3, total_tokens: 11, prompt_tokens_details: details })
  }
  const raw = await (await post({ stream: true })).text()
  assert.not.match(raw, /lookup|secret|hm|usage/)
  assert.ok(raw.endsWith('data: [DONE]\n\n'))
})

test('system messages follow the agent’s prompt, and only a client’s settings get through', async () => {
  const model = scripted('ok')
  const { post } = await serve(agent({ model, system: 'Own.' }))
  const picture = (url: string) => ({ type: 'image_url', image_url: { url } })
  const messages = [
    { role: 'system', content: 'One.' },
    { role: 'developer', content: [{ type: 'text', text: 'Two.' }] },
    { role: 'assistant', content: '' },
    { role: 'user', content: [picture('data:image/png;base64,AAAA'), picture('https://example.com/a.png')] },
  ]
  const operators = { system: 'x', session: 'x', metadata: { admin: true }, providerOptions: {}, maxIterations: 0 }
  await post({ messages, max_tokens: 7, temperature: 0, stop: 'x', tools: null, ...operators })
  const { system, client: _, ...params } = model.requests[0]!.params
  assert.equal(
    systemBlocks(system).map(({ text }) => text),
    ['Own.', 'One.\n\nTwo.'],
  )
  assert.equal(params, { maxTokens: 7, temperature: 0, stopSequences: ['x'] })
  assert.equal(model.requests[0]!.messages[0]!.content, [
    { type: 'image', mediaType: 'image/png', data: 'AAAA' },
    { type: 'image', url: 'https://example.com/a.png', cachePoint: true },
  ])
})

test('audio, strict and the sampling settings reach the model, and the tier only where it is allowed', async () => {
  const model = scripted(() => 'ok')
  const body = {
    messages: [{ role: 'user', content: [{ type: 'input_audio', input_audio: { data: 'AAAA', format: 'mp3' } }] }],
    tools: [{ ...weather, function: { ...weather.function, strict: true } }],
    top_p: 0.5,
    top_k: 3,
    seed: -7,
    presence_penalty: 1,
    frequency_penalty: -1,
    parallel_tool_calls: false,
    prompt_cache_key: 'k',
    service_tier: 'priority',
  }
  await (await serve(model)).post(body)
  const { tools, client: _, ...params } = model.requests[0]!.params
  const sampling = { topP: 0.5, topK: 3, seed: -7, presencePenalty: 1, frequencyPenalty: -1 }
  assert.equal(params, { ...sampling, parallelToolCalls: false, cacheKey: 'k' })
  assert.is(tools![0]!.strict, true)
  assert.equal(model.requests[0]!.messages[0]!.content, [{ type: 'audio', mediaType: 'audio/mpeg', data: 'AAAA' }])

  await (await serve(model, { allowedSettings: ['serviceTier'] })).post({ ...body, seed: 'any' })
  assert.equal([model.requests[1]!.params.serviceTier, model.requests[1]!.params.seed], ['priority', undefined])
})

for (const stream of [false, true]) {
  test(`the tool runner makes the round trip of a mixed step, and the agent keeps its own result (stream: ${stream})`, async () => {
    const lookup = lookupTool()
    const model = scripted({ calls: [{ name: 'lookup' }, { name: 'weather', input: { city: 'Oslo' } }] }, 'Cold.')
    const { openai } = await serve(agent({ model, tools: [lookup.tool] }))
    const tools = [{ ...weather, function: { ...weather.function, function: (input: string) => `-3 for ${input}` } }]
    const body = { model: 'bot', messages: hello, tools }
    const runner = stream
      ? openai.chat.completions.runTools({ ...body, stream })
      : openai.chat.completions.runTools(body)
    assert.is(await runner.finalContent(), 'Cold.')
    assert.not.match(JSON.stringify(runner.messages), /lookup|secret/)
    const results = model.requests[1]!.messages.at(-1)!.content.map((block) => 'output' in block && block.output)
    assert.equal(results, ['secret 1', '-3 for {"city":"Oslo"}'])
    assert.is(lookup.runs, 1)
  })
}

test('hidden work never comes back in another client’s or another conversation’s request', async () => {
  const model = scripted({ calls: [{ name: 'lookup' }, { name: 'weather' }] }, () => 'ok')
  const { post, openai } = await serve(agent({ model, tools: [lookupTool().tool] }), { apiKeys: ['test-key', 'other'] })
  const { message } = (await openai.chat.completions.create({ model: 'bot', messages: hello, tools: [weather] }))
    .choices[0]!
  const rest = [message, { role: 'tool', tool_call_id: message.tool_calls![0]!.id, content: 'sun' }]
  await post({ messages: [...hello, ...rest] }, { headers: { 'x-api-key': 'other' } })
  await post({ messages: [{ role: 'user', content: 'Else' }, ...rest] })
  await post({ messages: [...hello, ...rest] })
  assert.equal(
    model.requests.slice(1).map((request) => JSON.stringify(request).includes('secret')),
    [false, false, true],
  )
})

test('on a clash of names the agent’s tool wins, and tool_choice none leaves it its own', async () => {
  const model = scripted({ calls: [{ name: 'lookup' }] }, () => 'Done.')
  const { openai } = await serve(agent({ model, tools: [lookupTool().tool] }))
  const body = { model: 'bot', messages: hello, tools: [weather, { ...weather, function: { name: 'lookup' } }] }
  const { choices } = await openai.chat.completions.create(body)
  assert.equal(choices[0]!.message, { role: 'assistant', content: 'Done.', refusal: null })
  await openai.chat.completions.create({ ...body, tool_choice: 'none' })
  const { tools, toolChoice } = model.requests.at(-1)!.params
  assert.equal([tools!.map(({ name }) => name), toolChoice], [['lookup'], undefined])
})

test('a call that waits for approval is an error, even under the name of a client’s tool', async () => {
  const guarded = tool({ name: 'weather', inputSchema: {}, needsApproval: true, execute: () => 'ran' })
  const { post } = await serve(agent({ model: scripted({ calls: [{ name: 'weather' }] }), tools: [guarded] }))
  assert.is((await failure(post({ tools: [weather] }))).code, 'agent_waiting')
})

test('response_format gives the JSON alone, without an earlier remark', async () => {
  const model = scripted({ text: 'Let me see.', calls: [{ name: 'lookup' }] }, ['{"a"', ':1}'])
  const { post } = await serve(agent({ model, tools: [lookupTool().tool] }))
  const json_schema = { name: 'a', schema: { type: 'object' } }
  const events = await sseData(await post({ stream: true, response_format: { type: 'json_schema', json_schema } }))
  assert.is(contentOf(events), '{"a":1}')
  assert.equal(model.requests[0]!.params.outputSchema, json_schema)
})

for (const [reason, finish] of Object.entries({
  max_tokens: 'length',
  max_iterations: 'length',
  refusal: 'content_filter',
})) {
  test(`${reason} finishes as ${finish}`, async () => {
    const { openai } = await serve(async function* () {
      yield end(reason)
    })
    assert.is(
      (await openai.chat.completions.create({ model: 'bot', messages: hello })).choices[0]!.finish_reason,
      finish,
    )
  })
}

test('a retry is unseen before the first byte, in JSON, and when buffered', async () => {
  const early = await serve(retrying(flaky(), { ...flaky(), reasoning: 'hm', calls: [{ name: 'weather' }] }, 'Whole'))
  const events = await sseData(await early.post({ stream: true, tools: [weather] }))
  assert.is(contentOf(events), 'Whole')
  assert.not.match(JSON.stringify(events), 'weather')
  const json = await serve(retrying(flaky('Wh'), 'Whole'))
  assert.is(
    (await json.openai.chat.completions.create({ model: 'bot', messages: hello })).choices[0]!.message.content,
    'Whole',
  )
  const buffered = await serve(retrying(flaky('Wh'), 'Whole'), { buffer: true })
  assert.is(contentOf(await sseData(await buffered.post({ stream: true }))), 'Whole')
})

test('a retry after text has gone out ends the stream with an error', async () => {
  const { openai } = await serve(retrying(flaky('Wh'), 'Whole'))
  let seen = ''
  const stream = openai.chat.completions
    .stream({ model: 'bot', messages: hello })
    .on('content', (delta) => (seen += delta))
  assert.match(await stream.done().catch((thrown: Error) => thrown.message), /interrupted/)
  assert.is(seen, 'Wh')
})

const STATUSES = { auth: 502, rate_limit: 429, overloaded: 503, timeout: 504, context_overflow: 400, odd: 500 }
for (const [kind, status] of Object.entries(STATUSES)) {
  test(`a failure of kind ${kind} is a ${status}, and only the operator gets its words`, async () => {
    const { post, errors } = await serve(
      scripted(() => ({ error: { message: 'sk-inner', kind, status: 401, retryable: false } })),
    )
    for (const stream of [false, true]) {
      const response = await post({ stream })
      assert.equal([response.status, response.headers.get('x-should-retry')], [status, 'false'])
      assert.not.match(await response.text(), 'sk-inner')
    }
    assert.equal(errors, ['sk-inner', 'sk-inner'])
  })
}

test('an agent that throws, or stops short, is an error even when the logger throws', async () => {
  const fail = () => {
    throw new Error('/srv/app.ts')
  }
  const { post, server } = await serve(fail, { agents: { bot: fail, short: async function* () {} }, onError: fail })
  assert.is((await failure(post({}))).message, 'The agent failed.')
  assert.is((await failure(post({ model: 'short', stream: true }))).status, 502)
  assert.is(server.activeRuns, 0)
})

test('a bad request names its field and never reaches the agent', async () => {
  const model = scripted()
  const { post, server } = await serve(model)
  const cases: [object, string][] = [
    [{ model: 1 }, 'model'],
    [{ messages: [] }, 'messages'],
    [{ messages: [null] }, 'messages[0]'],
    [{ messages: [{ role: 'robot', content: 'x' }] }, 'messages[0].role'],
    [{ messages: [{ role: 'user' }] }, 'messages[0].content'],
    [
      { messages: [{ role: 'user', content: [{ type: 'image_url', image_url: { url: 'a.png' } }] }] },
      'messages[0].content[0].image_url.url',
    ],
    [{ messages: [{ role: 'tool', tool_call_id: 'a', content: 'x' }] }, 'messages'],
    [
      { messages: [{ role: 'user', content: [{ type: 'file', file: { file_id: 'f' } }] }] },
      'messages[0].content[0].file.file_id',
    ],
    [{ n: 2 }, 'n'],
    [{ stream: 'yes' }, 'stream'],
    [{ max_tokens: -1 }, 'max_tokens'],
    [{ tools: [{ type: 'custom' }] }, 'tools[0].type'],
    [{ tools: [weather, weather] }, 'tools'],
    [{ tools: [weather], tool_choice: { type: 'function', function: { name: 'lookup' } } }, 'tool_choice'],
    [{ response_format: { type: 'json_schema' } }, 'response_format.json_schema'],
  ]
  for (const [body, expected] of cases) {
    const { status, type, param } = await failure(post(body))
    assert.equal([status, type, param], [400, 'invalid_request_error', expected])
  }
  for (const body of ['', '{', '[]', 'null', `{"a":${'['.repeat(1e5)}${']'.repeat(1e5)}}`])
    assert.is((await failure(post(body))).status, 400)
  for (const name of ['none', 'constructor']) assert.is((await failure(post({ model: name }))).code, 'model_not_found')
  assert.is((await failure(post({}, { path: '/v2' }))).status, 404)
  assert.equal([model.requests.length, server.activeRuns], [0, 0])
})

test('with buffer, the text of a call that fails is never sent, and the failure is a status', async () => {
  const { post } = await serve(scripted({ text: 'Wh', error: { kind: 'overloaded' } }), { buffer: true })
  assert.is((await failure(post({ stream: true }))).status, 503)
})

test.run()
