/** Approvals and kept chats on the server's own routes, and with AG-UI. */
import { HttpAgent } from '@ag-ui/client'
import { error, textOf, tool, toolInput } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { chatHandler, createServer, type ServerOptions } from 'it-harness/serve'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { openPage, plain, puppet, refundTool, said, shape, VERSIONS } from './page.ts'
import { until } from './support.ts'

const test = suite('chat routes')

const ROUTE = 'http://app.example/v1/agents/bot'
const api = `${ROUTE}/ui`
const served = (bot: any, options?: Partial<ServerOptions>) =>
  createServer({ agents: { bot, other: bot }, showWork: true, onError() {}, ...options })
const refunding = () =>
  scripted(
    { reasoning: 'hm', calls: [{ name: 'refund', input: { euros: 80 } }], usage: { inputTokens: 1, outputTokens: 2 } },
    'Done.',
    'More.',
  )

function agUi(handler: (request: Request) => Promise<Response>, url = `${ROUTE}/ag-ui`) {
  return new HttpAgent({ url, threadId: 't', fetch: (address, init) => handler(new Request(address, init)) })
}

for (const version of VERSIONS) {
  test(`ai ${version}: the UI route runs an approved call once, from its own copy of the work`, async () => {
    const [refund, model] = [refundTool(), refunding()]
    const { fetch } = served(agent({ model, tools: [refund.tool] }), { apiKeys: ['a', 'b'] })
    const page = openPage(fetch, { api, version, headers: { 'x-api-key': 'a' } })
    await page.sendMessage({ text: 'Refund' })
    const answered = (change: object) => {
      const part = page.lastMessage.parts[2]
      const parts = [
        { ...part, state: 'approval-responded', approval: { ...part.approval, approved: true }, ...change },
      ]
      return { messages: [page.messages[0], { ...page.lastMessage, parts }] }
    }
    const refused = [
      page.post(answered({ input: { euros: 1 } })),
      page.post(answered({ approval: { id: 'made.0', approved: true } })),
      openPage(fetch, { api, headers: { 'x-api-key': 'b' } }).post(answered({})),
      openPage(fetch, { api: api.replace('bot', 'other'), headers: { 'x-api-key': 'a' } }).post(answered({})),
    ]
    for (const response of refused) assert.is((await response).status, 409)
    await page.decide(true)
    assert.equal([page.shown(), page.messages.length], [['hm', 'output-available', 'Done.'], 2])
    assert.ok(page.lastMessage.metadata.usage.outputTokens >= 2)
    assert.equal(
      model.requests[1]!.messages[1]!.content.map(({ type }) => type),
      ['reasoning', 'tool_call'],
    )
    assert.equal([(await page.post(page.posted[1])).status, refund.inputs], [409, [{ euros: 80 }]])
  })

  test(`ai ${version}: a denial is part of the history that comes back`, async () => {
    const [refund, model] = [refundTool(), refunding()]
    const page = openPage(served(agent({ model, tools: [refund.tool] })).fetch, { api, version })
    await page.sendMessage({ text: 'Refund' })
    await page.decide(false, 'no')
    await page.sendMessage({ text: 'Why?' })
    assert.equal([shape(page.messages[1]), refund.inputs], [['hm', 'output-denied', 'Done.'], []])
    for (const { messages } of model.requests.slice(1))
      assert.match(JSON.stringify(messages[2]), 'The call was denied: no')
  })
}

test('a tool of the page may answer while an approval still waits', async () => {
  const refund = refundTool()
  const tools = [refund.tool, tool({ name: 'where', inputSchema: {}, external: true })]
  const model = scripted({ calls: [{ name: 'where' }, { name: 'refund' }] }, 'Done.')
  const page = openPage(served(agent({ model, tools })).fetch, { api, tools: { where: () => 'Oslo' } })
  await page.sendMessage({ text: 'Go' })
  await until(() => page.posted.length === 2 && page.status === 'ready')
  await page.decide(true)
  assert.equal([page.shown(), refund.inputs.length], [['output-available', 'output-available', 'Done.'], 1])
})

test('a page that says it has ai 7 gets reset-step, and for another a retry of arguments is no failure', async () => {
  const flaky = error({ message: 'busy', source: 'model', retryable: true })
  const state = puppet()
  const errors: string[] = []
  const { fetch } = served(agent({ model: state.model, retry: { baseDelayMs: 0 } }), {
    onError: ({ message }) => errors.push(message),
  })
  state.say('Half', flaky)
  state.finish('Whole')
  const newer = openPage(fetch, { api, headers: { 'x-ai-sdk': '7' } })
  await newer.sendMessage({ text: 'Hi' })
  assert.equal(newer.shown(), ['Whole'])

  state.say(toolInput({ id: 'c', name: 'f' }, '{"a'), flaky)
  state.finish('Whole')
  const page = openPage(fetch, { api })
  await page.sendMessage({ text: 'Hi' })
  assert.equal([page.shown(), page.status], [['output-error', 'Whole'], 'ready'])
  state.say('Half', flaky)
  await page.sendMessage({ text: 'Again' })
  assert.equal([state.requests[4].messages.map(textOf), page.status], [['Hi', 'Whole', 'Again'], 'error'])
  await until(() => errors.length)
  assert.equal(errors, ['busy'])
})

test('the UI route repairs a damaged history as the adapters do', async () => {
  const model = scripted('ok')
  const call = (toolCallId: string, rest: object) => ({ type: 'tool-f', toolCallId, input: {}, ...rest })
  const parts = [
    call('open', { state: 'input-available' }),
    ...['first', 'second'].map((output) => call('twice', { state: 'output-available', output })),
    call('half', { state: 'input-streaming' }),
  ]
  await (
    await openPage(served(model).fetch, { api }).post({
      messages: [said('1', 'a'), { role: 'assistant', parts }, said('2', 'b')],
    })
  ).text()
  assert.equal(
    model.requests[0]!.messages[2]!.content.map((block: any) => [block.id, block.output]),
    [
      ['open', 'The call has no result: it was interrupted.'],
      ['twice', 'first'],
    ],
  )
})

test('with chats, the server keeps them for each user of each key, and a detached run keeps its place', async () => {
  const state = puppet()
  const chats = { identify: ({ headers }: Request) => ({ user: headers.get('x-user')! }) }
  const server = served(agent({ model: state.model, sessions: memorySessions() }), {
    chats,
    apiKeys: { a: 'a', b: 'b' },
    maxRunsPerKey: 1,
    basePath: '/ai',
  })
  const as = (key: string, user: string) =>
    openPage(server.fetch, { api: api.replace('/v1', '/ai/v1'), headers: { 'x-api-key': key, 'x-user': user } })
  const page = as('a', 'ann')
  void page.sendMessage({ text: 'Hi' })
  state.say('one ')
  await until(() => page.shown()[0] === 'one ')
  await page.stop()
  assert.equal([(await as('a', 'bob').post({ message: said('1', 'x') })).status, server.activeRuns], [429, 1])
  for (const other of [as('a', 'bob'), as('b', 'ann')]) assert.equal((await other.history()).messages, [])
  assert.is((await as('c', 'ann').call('/c')).status, 401)
  state.finish('two')
  await page.resumeStream()
  assert.equal([page.shown(), state.requests[0].params.client], [['one two'], 'a'])
  await server.close()
  assert.is((await openPage(served(state.model).fetch, { api }).call('/c')).status, 404)
})

for (const chats of [false, true]) {
  test(`AG-UI resumes an interrupt once, ${chats ? 'with' : 'without'} kept threads`, async () => {
    for (const approved of [true, false]) {
      const refund = refundTool()
      const { fetch } = served(agent({ model: refunding(), tools: [refund.tool], sessions: memorySessions() }), {
        chats,
      })
      const client = agUi(fetch)
      client.addMessage({ id: '1', role: 'user', content: 'Refund' })
      await client.runAgent()
      const resume = [
        { interruptId: client.pendingInterrupts[0]!.id, status: 'resolved' as const, payload: { approved } },
      ]
      const again = { threadId: 't', messages: plain(client.messages), resume }
      const { post } = openPage(fetch, { api: `${ROUTE}/ag-ui` })
      assert.is((await post({ ...again, resume: [{ ...resume[0], payload: {} }] })).status, 400)
      const { newMessages } = await client.runAgent({ resume })
      assert.equal(
        newMessages.map(({ content }) => content),
        [approved ? '{"refunded":1}' : 'The call was denied.', 'Done.'],
      )
      assert.equal([(await post(again)).status, refund.inputs.length], [409, Number(approved)])
    }
  })

  test(`AG-UI moves on from an interrupt, ${chats ? 'with' : 'without'} kept threads`, async () => {
    const client = agUi(
      served(agent({ model: refunding(), tools: [refundTool().tool], sessions: memorySessions() }), { chats }).fetch,
    )
    client.addMessage({ id: '1', role: 'user', content: 'Refund' })
    await client.runAgent()
    client.addMessage({ id: '2', role: 'user', content: 'Never mind' })
    await client.runAgent({ resume: [{ interruptId: client.pendingInterrupts[0]!.id, status: 'cancelled' }] })
    assert.is(client.messages.at(-1)!.content, 'Done.')
  })
}

test('an AG-UI thread loads, attaches again, takes a page’s tool and is edited', async () => {
  const state = puppet()
  const lookup = tool({ name: 'lookup', inputSchema: {}, execute: () => ({ a: 1 }) })
  const bot = agent({ model: state.model, tools: [lookup], sessions: memorySessions() })
  const handler = chatHandler({ agent: bot, protocol: 'ag-ui', identify: () => ({ user: 'ann' }) })
  const open = () => agUi(handler, 'http://app.example/api/chat')
  const call = (id: string, name: string) => ({
    type: 'TOOL' as const,
    content: { phase: 'call' as const, id, name, input: {} },
  })
  const input = {
    tools: [{ name: 'pick', description: '', parameters: {} }],
    context: [{ description: 'Page', value: 'cart' }],
  }
  assert.equal((await open().runAgent()).newMessages, [])

  const client = open()
  client.addMessage({ id: '1', role: 'user', content: 'Hi' })
  state.finish('Looking.', call('a', 'lookup'), call('b', 'pick'))
  await client.runAgent(input)
  client.addMessage({ id: '2', role: 'tool', toolCallId: 'b', content: 'red' })
  state.say('one ')
  const running = client.runAgent(input)
  await until(() => client.messages.at(-1)!.content === 'one ')
  const other = open()
  const attached = other.runAgent()
  await until(() => other.messages.at(-1)?.content === 'one ')
  state.finish('two')
  await Promise.all([running, attached])
  const withoutOwn = (messages: any[]) =>
    plain(messages).map((each: any) => (each.toolCallId === 'b' ? each.content : each))
  assert.equal(withoutOwn(other.messages), withoutOwn(client.messages))
  assert.equal((await openPage(handler, { id: 't' }).history()).messages, plain(other.messages))
  assert.match(JSON.stringify(state.requests[1]), /red.*Page: cart/)

  for (const forwardedProps of [{}, { regenerate: true }]) {
    client.setMessages([{ id: '1', role: 'user', content: 'Hello' }])
    state.finish('Anew.')
    await client.runAgent({ forwardedProps })
    assert.equal(state.requests.at(-1).messages.map(textOf), ['Hello'])
  }
  assert.is(state.calls, 4)
})

test.run()
