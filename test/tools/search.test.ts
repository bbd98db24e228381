import {
  approve,
  awaitingApproval,
  responseCache,
  loop,
  mapRequest,
  start,
  tool,
  toolSearch,
  withInfo,
  withTools,
  wrap,
  type Layer,
} from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { resolveModel } from 'it-harness/models'
import { compaction, memorySessions } from 'it-harness/sessions'
import { checkLayer, scripted, type ScriptLine } from 'it-harness/testing'
import { permissions } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { resultsOf } from './support/helpers.ts'

const test = suite('tool search')

const VERBS = ['create', 'list', 'delete', 'update', 'archive', 'export', 'share', 'rename', 'restore', 'count']
const THINGS = ['issue', 'invoice', 'channel', 'branch', 'customer', 'report', 'label', 'comment', 'page', 'ticket']
const tools = ['north', 'south', 'west'].flatMap((server) =>
  VERBS.flatMap((verb) =>
    THINGS.map((thing) =>
      tool({
        name: `${server}__${verb}_${thing}`,
        description: `Lets you ${verb} one ${thing} of the account. ${'It needs a role that may do so. '.repeat(12)}`,
        inputSchema: { type: 'object', properties: { id: { type: 'integer' } }, required: ['id'] },
        deferLoading: true,
        execute: ({ id }: { id: number }) => `${verb} ${thing} ${id}`,
      }),
    ),
  ),
)

const NAME = 'south__archive_invoice'
const calling = (name: string, input: unknown) => ({ reasoning: 'Hm.', calls: [{ name, input }] })
const find = (query: string, offset?: number) => calling('find_tools', { query, offset })
const use = (input: unknown = { id: 7 }, name = NAME) => calling('call_tool', { name, input })
const outputs = (result: Parameters<typeof resultsOf>[0]) => resultsOf(result).map(({ output }) => output as string)
const outputsOf = async (script: ScriptLine[], options = {}) =>
  outputs(await agent({ model: scripted(...script, 'Done.'), tools, ...options }).run('Go.'))
const local = { apiKey: 'not-a-key', baseURL: 'http://127.0.0.1' }

test('with 300 tools each request is small and extends the last, so bound thinking holds over a restart', async () => {
  const facts = { boundThinking: true, toolSearch: false }
  const provider = mockProvider(find('archive invoices south'), use(), 'Done.', use({ id: 8 }), 'Done.').strict({
    facts,
  })
  const sessions = memorySessions()
  const model = anthropic({ model: 'm', facts, fetch: provider.fetch, ...local })
  const first = await agent({ model, tools, sessions }).run('Go.', { session: 'a' })
  const second = await agent({ model, tools: tools.slice(1), sessions }).run('Again.', { session: 'a' })
  assert.match(outputs(first)[0]!.split('\n')[1]!, `{"name":"${NAME}"`)
  assert.equal([outputs(first)[1], ...outputs(second)], ['archive invoice 7', 'archive invoice 8'])
  assert.equal(resultsOf(second)[0]!.name, NAME)

  const bodies = provider.requests.map(({ body }) => body as { tools: unknown; messages: unknown[] })
  const plain = (value: unknown) => JSON.stringify(value, (key, each) => (key === 'cache_control' ? undefined : each))
  assert.is(bodies.length, 5)
  assert.ok(plain(bodies[0]).length < 2000)
  bodies.slice(1).forEach(({ tools: listed, messages }, at) => {
    const before = bodies[at]!
    assert.is(plain([listed, messages.slice(0, before.messages.length)]), plain([before.tools, before.messages]))
  })
})

test('a found tool still runs after a compaction, and on each other protocol', async () => {
  const sessions = memorySessions()
  const earlier = scripted(find(NAME), use(), () => 'Some words. '.repeat(1000))
  for (let turn = 0; turn < 5; turn++) await agent({ model: earlier, tools, sessions }).run('Go.', { session: 'a' })
  const summaries = scripted(() => 'Invoices were archived.')
  const compacting = [compaction({ model: summaries, contextWindowSize: 10_000 })]
  for (const extensions of [[], compacting]) {
    for (const protocol of ['chat', 'responses', 'anthropic'] as const) {
      const { fetch } = mockProvider(use(), 'Done.')
      const model = resolveModel('compatible/m', { protocol, fetch, ...local })
      const result = await agent({ model, tools, sessions, extensions }).run('Again.', { session: 'a' })
      assert.equal([result.error, ...outputs(result)], [undefined, 'archive invoice 7'])
    }
  }
  assert.ok(summaries.requests.length > 0, 'the deferred tools were taken for part of the prompt')
})

test('a model whose provider searches is sent the deferred tools as they are', async () => {
  const model = scripted(calling(NAME, { id: 1 }), 'Done.')
  const searching = withInfo(model, { provider: 'p', model: 'm', toolSearch: true })
  assert.equal(await outputsOf([], { model: searching }), ['archive invoice 1'])
  assert.is(model.requests[0]!.params.tools!.filter(({ deferLoading }) => deferLoading).length, 300)
})

test("a session goes from our search to a provider's own and back", async () => {
  const sessions = memorySessions()
  const turns = [
    ['compatible/m', 'chat', [find(NAME), use()], 0],
    ['anthropic/claude-sonnet-5-6', 'anthropic', [calling(NAME, { id: 7 })], 20],
    ['openai/gpt-6.2-sol', 'responses', [calling(NAME, { id: 7 })], 20],
    ['openai/gpt-5.4', 'chat', [use()], 0],
  ] as const
  const few = tools.filter(({ name }) => /^south__(archive|list)/.test(name))
  for (const [name, protocol, script, deferred] of turns) {
    const provider = mockProvider(...script, 'Done.')
    const model = resolveModel(name, { protocol, fetch: provider.fetch, ...local })
    const result = await agent({ model, tools: few, sessions }).run('Go.', { session: 'a' })
    assert.equal([name, result.error, outputs(result).at(-1)], [name, undefined, 'archive invoice 7'])
    assert.is(JSON.stringify(provider.requests[0]!.body.tools).split('"defer_loading":true').length - 1, deferred)
    assert.not(provider.requests.some(({ refusals }) => refusals))
  }
})

test('a found tool is validated and judged under its own name, and can wait for approval', async () => {
  const toolLayers = [permissions({ rules: [{ effect: 'deny', tool: '*delete*' }] })]
  const options = { tools, toolLayers, sessions: memorySessions() }
  const model = scripted(
    find('invoice'),
    use({ id: 'x' }),
    use({ id: 1 }, 'west__delete_page'),
    use('{"id":"3"}'),
    'Ok.',
  )
  const waiting = await agent({ model, ...options }).run('Go.', { session: 'a' })
  assert.match(outputs(waiting)[1]!, `Invalid arguments for ${NAME}`)
  assert.match(outputs(waiting)[2]!, 'rules deny')
  const decisions = awaitingApproval(waiting.pending).map(approve)
  assert.is(decisions[0]!.name, NAME)
  assert.equal(outputs(await agent({ model, ...options }).run([], { session: 'a', decisions })), ['archive invoice 3'])
})

test('a tool that a layer took out is not found and does not run, by either way of calling it', async () => {
  const without: Layer = mapRequest(({ messages, params }) => ({
    messages,
    params: { ...params, tools: params.tools!.filter(({ name }) => name !== NAME) },
  }))
  for (const place of ['modelLayers', 'attemptLayers']) {
    const [found, wrapped, direct] = await outputsOf([find(NAME), use(), calling(NAME, { id: 7 })], {
      [place]: [without],
    })
    assert.not.match(found!, NAME)
    assert.match(wrapped!, 'no tool named')
    assert.match(direct!, 'not among the tools offered')
  }
  assert.match((await outputsOf([use()], { settings: { toolChoice: 'none' } }))[0]!, /no tool named|not run/)
})

test('a call by its own name runs only once the tool is found, and a forced tool is listed', async () => {
  const direct = calling(NAME, { id: 7 })
  const [early, , late] = await outputsOf([direct, find(NAME), direct])
  assert.match(early!, 'with find_tools first')
  assert.is(late, 'archive invoice 7')
  assert.equal(await outputsOf([direct], { settings: { toolChoice: { name: NAME } } }), ['archive invoice 7'])
})

test('searches page, and mistakes get an answer that the model can act on', async () => {
  const cutShort = { calls: [{ name: 'call_tool', malformed: `{"name":"${NAME}","input":{"id":` }] }
  const rounded = {
    calls: [{ name: 'call_tool', malformed: `{"name":"${NAME}","input":{"id":12345678901234567891}}` }],
  }
  const flat = calling('call_tool', { name: NAME, id: 7 })
  const script = [
    find('invoices'),
    find('invoices', 28),
    find('zebra'),
    calling('find_tools', {}),
    cutShort,
    rounded,
    flat,
  ]
  const expected = [
    /\[25 more .* offset to 5/,
    /^.*\n.*\n.*}$/,
    /No tool/,
    /a query/,
    /valid JSON/,
    /rounding/,
    /in input/,
  ]
  const given = await outputsOf(script)
  expected.forEach((pattern, at) => assert.match(given[at]!, pattern))
})

test('it works by hand, beside other calls, under a retry and behind a cache', async () => {
  const both = { calls: [...use().calls, ...find('label').calls] }
  const byHand = loop(wrap(scripted(both, 'Done.'), withTools(tools), toolSearch()))
  assert.equal(
    resultsOf(await start(byHand, 'Go.')).map(({ name }) => name),
    [NAME, 'find_tools'],
  )
  const failed = { ...find('page'), error: { status: 529, retryAfterMs: 0 } }
  assert.is((await outputsOf([failed, find('label')])).length, 1)
  const modelLayers = [responseCache()]
  const model = scripted(({ messages }) => (messages.length === 1 ? find('label') : 'Done.'))
  const helper = agent({ model, tools, modelLayers })
  for (const _ of [1, 2]) assert.match(outputs(await helper.run('Go.'))[0]!, 'Run these')
})

test('it keeps the laws', async () => {
  const declaring = mapRequest(({ messages, params }) => ({
    messages,
    params: { ...params, tools: [...(params.tools ?? []), { name: NAME, inputSchema: {}, deferLoading: true }] },
  }))
  const report = await checkLayer((inner) => wrap(inner, declaring, toolSearch()), {
    replies: ['Hi.', find('invoice'), use()],
  })
  assert.ok(report.ok, JSON.stringify(report))
})

test('a number that was rounded on its way does not get through call_tool', async () => {
  const malformed = `{"name":"${NAME}","input":{"id":1234567890123456800}}`
  const given = await outputsOf([{ calls: [{ name: 'call_tool', malformed }] }])
  assert.match(given[0]!, 'may have been rounded')
})

test.run()
