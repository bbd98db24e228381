import { setTimeout as delay } from 'node:timers/promises'
import { agent } from 'it-harness/harnesses'
import type { ElicitationRequest } from 'it-harness/mcp'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { until } from '../../tools/support/helpers.ts'
import { closeAll, connect, httpServer, plain, REVISIONS, says, type Exchange } from './support.ts'

const test = suite('mcp: sessions')
test.afterEach(closeAll)

const [, MODERN] = REVISIONS
const CHANGED = { method: 'notifications/tools/list_changed' }
const FORM = {
  message: 'Which?',
  requestedSchema: { type: 'object', properties: { a: { type: 'string' }, b: { type: 'integer', default: 2 } } },
}

test('an expired session is renewed once, each call runs once, and one under way is left to finish', async () => {
  let finish = () => {}
  const slow = () => new Promise((resolve) => (finish = () => resolve(says('late'))))
  const server = await httpServer({ pay: () => says('paid'), slow })
  const { all, ok, mcp } = await connect({ s: { url: server.url } })
  const underWay = ok('s__slow')
  await until(() => server.count('slow'))
  server.session = 'second'
  server.tools.push(plain('added'))
  const results = await all({ name: 's__pay' }, { name: 's__pay' }, { name: 's__pay' })
  finish()
  assert.equal([...results.map(({ output }) => output), await underWay], ['paid', 'paid', 'paid', 'late'])
  assert.equal([server.count('pay'), server.count('initialize'), mcp.tools.length], [3, 2, 3])
})

for (const revision of REVISIONS) {
  test(`a call that may have run is not repeated, in ${revision}`, async () => {
    const faults = {
      dropped: ({ response }: Exchange) => void response.destroy(),
      failed: ({ response }: Exchange) => void response.writeHead(502).end(),
      cut: ({ push, response }: Exchange) => void (push({ method: 'notifications/other' }), response.end()),
    }
    const server = await httpServer({ ...faults, fine: () => says('fine') }, { revision })
    const { ok, fails } = await connect({ s: { url: server.url } })
    for (const name of Object.keys(faults)) {
      assert.match(await fails(`s__${name}`), 'may have run')
      assert.equal([server.count(name), await ok('s__fine')], [1, 'fine'])
    }
  })
}

test('a server that will not keep a session is not asked for ever, and a closed connection stays closed', async () => {
  const server = await httpServer({ a: () => says('a') })
  server.gate = ({ method, response }) => method === 'tools/call' && response.writeHead(404).end()
  const { fails, mcp } = await connect({ s: { url: server.url } })
  assert.match(await fails('s__a'), 'did not run')
  await mcp.close()
  assert.match(await fails('s__a'), 'closed')
  assert.is(server.count('initialize'), 2)
})

test('an older server may fail or ignore the question about its revision', async () => {
  const failing = await httpServer({ 'server/discover': ({ response }) => void response.writeHead(500).end(), a() {} })
  assert.equal((await connect({ s: { url: failing.url } })).names, ['s__a'])
  const [silent, clock] = [await httpServer({ 'server/discover'() {}, a() {} }), fakeClock()]
  const connecting = connect({ s: { url: silent.url } }, { clock })
  await until(() => silent.count('server/discover'))
  await clock.next()
  assert.equal((await connecting).names, ['s__a'])
})

test('a list that a call changed is in place when the call returns, and no name changes its tool', async () => {
  const server = await httpServer({
    'a.b': () => says('dot'),
    a_b: () => says('underscore'),
    change({ push }) {
      server.tools = [...server.tools.slice(1), plain('added')]
      push(CHANGED)
      return says('changed')
    },
  })
  const heard: number[] = []
  const { mcp, ok } = await connect({ s: { url: server.url } }, { onToolsChanged: ({ length }) => heard.push(length) })
  const [, second, third] = mcp.tools
  await ok('s__change')
  assert.ok(mcp.tools[0] === second && mcp.tools[1] === third)
  assert.equal([mcp.tools[2]!.name, heard], ['s__added', [3]])

  mcp.tools = [third!]
  await ok('s__change')
  assert.equal(mcp.tools, [third])
})

test('in the newer revision changes come by a subscription, which is opened again when it ends', async () => {
  const streams: Exchange[] = []
  function subscribe(exchange: Exchange) {
    const _meta = { 'io.modelcontextprotocol/subscriptionId': exchange.id }
    exchange.push({ method: 'notifications/subscriptions/acknowledged', params: { ...exchange.params, _meta } })
    streams.push(exchange)
  }
  const [server, clock] = [await httpServer({ 'subscriptions/listen': subscribe }, { revision: MODERN }), fakeClock()]
  server.hello = { capabilities: { tools: { listChanged: true } } }
  const { mcp } = await connect({ s: { url: server.url } }, { clock })
  await until(() => server.count('tools/list') === 2)
  server.tools = [plain('a')]
  streams[0]!.push(CHANGED)
  await until(() => mcp.tools.length === 1)
  streams[0]!.response.end()
  server.tools = [plain('a'), plain('b')]
  await clock.next()
  await until(() => mcp.tools.length === 2)
  assert.is(streams.length, 2)
})

test('a form is put to the callback in both revisions, and its defaults are filled in', async () => {
  let answered = (_result: unknown) => {}
  const older = await httpServer({
    response: ({ body }) => answered(says(JSON.stringify(JSON.parse(body).result))),
    ask: ({ push }) => (
      push({ id: 'q', method: 'elicitation/create', params: FORM }),
      new Promise((r) => (answered = r))
    ),
  })
  const ask = ({ params: { inputResponses } }: Exchange) =>
    inputResponses
      ? says(JSON.stringify(inputResponses.q))
      : { resultType: 'input_required', inputRequests: { q: { method: 'elicitation/create', params: FORM } } }
  const newer = await httpServer({ ask }, { revision: MODERN })
  const { ok } = await connect(
    { older: { url: older.url }, newer: { url: newer.url } },
    { onElicitation: ({ server, mode }) => ({ action: 'accept', content: { a: `${server} ${mode}` } }) },
  )
  for (const name of ['older', 'newer']) {
    assert.equal(JSON.parse(await ok(`${name}__ask`)), { action: 'accept', content: { a: `${name} form`, b: 2 } })
  }
  assert.match(await (await connect({ s: { url: newer.url } })).fails('s__ask'), 'onElicitation')
})

test('the first call waits for the stream on which a server may ask, but not for ever', async () => {
  const server = await httpServer({ a: () => says(String(stream?.headersSent)) })
  let stream: Exchange['response'] | undefined
  server.onStream = (response) => (stream = response)
  const calling = (await connect({ s: { url: server.url } }, { connectTimeoutMs: 900_000 })).ok('s__a')
  await until(() => stream)
  await delay(50) // Time enough for a call that does not wait.
  stream!.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders()
  assert.is(await calling, 'true')
  await (await connect({ s: { url: server.url } }, { connectTimeoutMs: 3000, clock: fakeClock() })).ok('s__a')
})

test('a cancel withdraws the question', async () => {
  const server = await httpServer({ ask: ({ push }) => push({ id: 'q', method: 'elicitation/create', params: FORM }) })
  const asked: ElicitationRequest[] = []
  const onElicitation = (request: ElicitationRequest) => (asked.push(request), new Promise<never>(() => {}))
  const { mcp } = await connect({ s: { url: server.url } }, { onElicitation })
  const run = agent({ model: scripted({ calls: [{ name: 's__ask' }] }), extensions: [mcp] }).run('Go.')
  await Promise.all([run, until(() => asked.length).then(() => run.cancel())])
  assert.ok(asked[0]!.signal.aborted)
})

test('a page that a call needs is put to the callback, if it is a web page', async () => {
  const server = await httpServer({
    pay({ id, params, push }) {
      const elicitations = [{ mode: 'url', elicitationId: '1', message: 'Pay', url: params.arguments.url }]
      push({ id, error: { code: -32042, message: 'Needs a visit', data: { elicitations } } })
    },
  })
  const pages: unknown[] = []
  const { fails } = await connect(
    { s: { url: server.url } },
    { onElicitation: (request) => (pages.push(request.mode === 'url' && request.url), { action: 'accept' }) },
  )
  assert.match(await fails('s__pay', { url: server.url }), 'Call again')
  assert.match(await fails('s__pay', { url: 'app:pay' }), 'no web page')
  assert.equal([pages, server.count('pay')], [[server.url], 2])
})

test('tools are deferred always, or where there are many', async () => {
  const { url } = await httpServer({ one: () => says('1'), two: () => says('2') })
  const deferredBy = async (deferLoading?: boolean | { above: number }) =>
    (await connect({ mcpServers: { a: { url } } }, { deferLoading })).mcp.tools.filter((each) => each.deferLoading)
      .length
  assert.equal(await Promise.all([undefined, true, { above: 1 }, { above: 2 }].map(deferredBy)), [0, 2, 2, 0])
})

test('the time that a person takes over a question counts toward no default deadline', async () => {
  let answered = () => {}
  const server = await httpServer({
    async ask({ push }) {
      push({ id: 'q', method: 'elicitation/create', params: FORM })
      await new Promise<void>((resolve) => (answered = resolve))
      return says('Thanks')
    },
    response: () => answered(),
  })
  const clock = fakeClock()
  const onElicitation = async () => (await clock.advance(3_600_000), { action: 'decline' as const })
  const { mcp } = await connect({ s: { url: server.url } }, { onElicitation })
  const model = scripted({ calls: [{ name: 's__ask' }] }, 'Done.')
  const { text, messages } = await agent({ model, extensions: [mcp], clock }).run('Go.')
  assert.is(text, 'Done.')
  assert.match(JSON.stringify(messages), '"output":"Thanks"')
})

test.run()
