import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { all, closeServers, failure, hello, KEY, lookupTool, serve } from './support.ts'

const test = suite('served responses')
test.afterEach(closeServers)

const path = '/v1/responses'
const weather = { type: 'function' as const, name: 'weather', parameters: { type: 'object' }, strict: true }

for (const stream of [false, true]) {
  test(`a client’s tool makes the round trip, and the agent keeps its own work (stream: ${stream})`, async () => {
    const lookup = lookupTool()
    const calls = [{ name: 'lookup' }, { name: 'weather', input: { city: 'Oslo' } }]
    const usage = { inputTokens: 5, outputTokens: 2, cacheReadTokens: 3 }
    const model = scripted({ reasoning: 'hm', text: ['One ', 'moment.'], calls, usage }, 'Cold.')
    const { openai } = await serve(agent({ model, tools: [lookup.tool] }))
    const ask = (input: any[]) => {
      const body = { model: 'bot', input, tools: [weather] }
      return stream ? openai.responses.stream(body).finalResponse() : openai.responses.create(body)
    }
    const first = await ask(hello)
    const [said, call] = first.output as any[]
    assert.equal([first.status, first.output.length, said.content[0].text], ['completed', 2, 'One moment.'])
    assert.equal([call.name, call.arguments], ['weather', '{"city":"Oslo"}'])
    assert.equal(first.usage, {
      input_tokens: 5,
      output_tokens: 2,
      total_tokens: 7,
      input_tokens_details: { cached_tokens: 3 },
      output_tokens_details: { reasoning_tokens: 0 },
    })
    const second = await ask([
      ...hello,
      said,
      call,
      { type: 'function_call_output', call_id: call.call_id, output: '-3' },
    ])
    assert.is((second.output[0] as any).content[0].text, 'Cold.')
    const results = model.requests[1]!.messages.at(-1)!.content.map((block) => 'output' in block && block.output)
    assert.equal([results, lookup.runs], [['secret 1', '-3'], 1])
  })
}

test('instructions, attachments, settings and a format reach the model', async () => {
  const model = scripted('{"a":1}')
  const { openai } = await serve(model)
  const format = { name: 'a', schema: { type: 'object' } }
  const { output_text } = await openai.responses.create({
    model: 'bot',
    instructions: 'One.',
    input: [
      { role: 'developer', content: 'Two.' },
      {
        role: 'user',
        content: [{ type: 'input_file', filename: 'a.pdf', file_data: 'data:application/pdf;base64,AA' }],
      },
    ],
    max_output_tokens: 9,
    top_p: 0.5,
    reasoning: { effort: 'low' },
    text: { format: { type: 'json_schema', ...format } },
    tools: [weather, { ...weather, name: 'other' }],
    tool_choice: { type: 'allowed_tools', mode: 'required', tools: [{ type: 'function', name: 'weather' }] },
  })
  const { client: _, ...params } = model.requests[0]!.params
  assert.is(output_text, '{"a":1}')
  assert.equal(params, {
    systemSuffix: 'One.\n\nTwo.',
    maxTokens: 9,
    topP: 0.5,
    reasoning: { effort: 'low' },
    outputSchema: format,
    tools: [{ name: 'weather', inputSchema: { type: 'object' }, strict: true }],
    toolChoice: 'required',
  })
  assert.equal(model.requests[0]!.messages[0]!.content, [
    { type: 'document', mediaType: 'application/pdf', data: 'AA', name: 'a.pdf' },
  ])
})

test('custom tools and tools in a namespace are functions to the model, and themselves to the client', async () => {
  const calls = [{ name: 'patch', input: { input: 'a\nb' } }, { name: 'crm__weather' }]
  const model = scripted({ calls }, 'Done.')
  const { post } = await serve(agent({ model }))
  const tools = [
    { type: 'custom', name: 'patch' },
    { type: 'namespace', name: 'crm', tools: [weather] },
  ]
  const { output } = (await (await post({ input: hello, tools }, { path })).json()) as { output: any[] }
  assert.equal(
    output.map(({ type, name, namespace, input }) => [type, name, namespace ?? input]),
    [
      ['custom_tool_call', 'patch', 'a\nb'],
      ['function_call', 'weather', 'crm'],
    ],
  )
  const results = output.map(({ type, call_id }) => ({ type: `${type}_output`, call_id, output: 'ok' }))
  await post({ input: [...hello, ...output, ...results], tools }, { path })
  const sent = model.requests[1]!.messages[1]!.content.map((block: any) => [block.name, block.input])
  assert.equal(sent, [
    ['patch', { input: 'a\nb' }],
    ['crm__weather', {}],
  ])
})

test('a message comes back by its id for its own client alone, unless store was false', async () => {
  const model = scripted(() => 'Hi there.')
  const { openai, post } = await serve(model, { apiKeys: [KEY, 'other'] })
  async function referTo(store: boolean, key: string) {
    const { id } = (await openai.responses.create({ model: 'bot', input: 'Hi', store })).output[0]!
    const input = [...hello, { type: 'item_reference', id }, ...hello]
    return (await post({ input }, { path, headers: { 'x-api-key': key } })).status
  }
  assert.equal([await referTo(false, KEY), await referTo(true, 'other'), await referTo(true, KEY)], [400, 400, 200])
  assert.equal(model.requests.at(-1)!.messages[1]!.content, [{ type: 'text', text: 'Hi there.' }])
})

test('each kind of call comes back by its id, as the AI SDK sends it', async () => {
  const calls = [
    { name: 'shell', input: { commands: ['ls'] } },
    { name: 'apply_patch', input: { type: 'delete_file', path: 'a' } },
    { name: 'sql', input: { input: 'select 1' } },
    { name: 'weather', input: { city: 'Oslo' } },
  ]
  const model = scripted({ text: 'Wait.', calls }, 'Done.', 'Done.')
  const { openai } = await serve(model)
  const tools: any[] = [
    { type: 'shell' },
    { type: 'apply_patch' },
    { type: 'custom', name: 'sql' },
    { type: 'function', name: 'weather', parameters: { type: 'object' } },
  ]
  const { output } = await openai.responses.create({ model: 'bot', input: 'Hi', tools })
  for (const items of [output, output.map(({ id }) => ({ type: 'item_reference', id }))]) {
    await openai.responses.create({ model: 'bot', input: [...hello, ...items] as any, tools })
  }
  assert.is(model.requests[2]!.messages[1]!.content.length, 5)
  assert.equal(model.requests[2]!.messages, model.requests[1]!.messages)
})

test('what needs stored state or a hosted tool is refused by name', async () => {
  const model = scripted()
  const { post } = await serve(model)
  const cases: [object, string][] = [
    [{ previous_response_id: 'resp_1' }, 'previous_response_id'],
    [{ conversation: { id: 'c' } }, 'conversation'],
    [{ prompt: { id: 'p' } }, 'prompt'],
    [{ background: true }, 'background'],
    [{ input: [{ id: 'msg_1' }] }, 'input[0]'],
    [{ input: [{ type: 'compaction' }] }, 'input[0].type'],
    [{ input: [{ role: 'user', content: [{ type: 'input_image', file_id: 'f' }] }] }, 'input[0].content[0].file_id'],
    [{ tools: [{ type: 'web_search' }] }, 'tools[0].type'],
    [{ input: undefined }, 'input'],
    [{ input: '' }, 'input'],
  ]
  for (const [body, expected] of cases) {
    const { status, param, message } = await failure(post({ input: 'Hi', ...body }, { path }))
    assert.equal([status, param, message.startsWith(expected)], [400, expected, true])
  }
  assert.is(model.requests.length, 0)
})

test('a failure in mid-stream makes the client throw, and ends with a failed response', async () => {
  const { openai, post } = await serve(scripted(() => ({ text: 'Wh', error: { kind: 'overloaded' } })))
  const events = await openai.responses.create({ model: 'bot', input: 'Hi', stream: true })
  assert.match(await all(events).catch(String), 'overloaded')
  assert.match(await (await post({ input: 'Hi', stream: true }, { path })).text(), /event: response.failed\n.*\n\n$/)
})

test('an empty answer is still a message', async () => {
  const { openai } = await serve(scripted({}))
  assert.is((await openai.responses.create({ model: 'bot', input: 'Hi' })).output[0]!.type, 'message')
})

test.run()
