/** One chat on several web hosts, with its runs on a worker. */
import { textOf, tool, toolCall, type Params } from 'it-harness'
import { chatHandler } from 'it-harness/chat'
import { connectClient, startWorker } from 'it-harness/durable'
import { agent } from 'it-harness/harnesses'
import { postgresSessions } from 'it-harness/postgres'
import * as assert from 'uvu/assert'
import { openPage, plain, puppet, refundTool, shape } from '../serve/page.ts'
import { suite } from '../support/suite.ts'
import { createDatabase, sql } from './server.ts'
import { cleanUp, later, openPool, until } from './support.ts'

const test = suite('a durable web chat')
test.afterEach(cleanUp)

async function setUp() {
  const databaseUrl = await createDatabase()
  const [state, refund] = [puppet(), refundTool()]
  const store = () => postgresSessions(openPool(databaseUrl))
  const whoami = tool({ name: 'whoami', inputSchema: {}, needsApproval: true, execute: (_, { context }) => context })
  const agents = { bot: agent({ model: state.model, tools: [refund.tool, whoami], sessions: store() }) }
  const work = async (context?: (params: Params) => unknown) =>
    later(await startWorker({ databaseUrl, agents, context, drainMs: 0, onWarning() {} }), (each) => each.stop())
  async function host() {
    const durable = later(await connectClient({ databaseUrl }), (each) => each.close())
    const identify = () => ({ user: 'ann', settings: { metadata: { plan: 'gold' } } })
    return later(chatHandler({ agent: 'bot', durable, sessions: store(), identify, onError() {} }), (each) =>
      each.close(),
    )
  }
  return { databaseUrl, state, refund, work, host }
}

test('any host attaches, stops, approves once and edits, also when the first has gone', async () => {
  const { databaseUrl, state, refund, work, host } = await setUp()
  await work()
  let current = await host()
  const [second, third] = [await host(), await host()]
  const page = openPage((request) => current(request))
  const sending = page.sendMessage({ text: 'a' })
  state.say('one ')
  await until(() => page.shown()[0] === 'one ')
  await current.close()
  await sending
  assert.is.not(page.lastMessage.metadata.status, 'failed')

  current = second
  const resumed = page.resumeStream()
  state.say('two')
  await until(() => page.shown()[0] === 'one two')
  assert.equal(await (await openPage(third).call('/c/stop', 'POST')).json(), { stopped: true })
  await resumed
  assert.equal([page.lastMessage.metadata.status, state.cancelled], ['stopped', 1])

  state.finish({ type: 'TOOL', content: { phase: 'call', id: 'r', name: 'refund', input: { euros: 80 } } })
  await page.sendMessage({ text: 'b' })
  assert.equal(state.requests[1].messages.map(textOf), ['a', 'one two', 'b'])
  assert.equal([state.requests[1].params.client, state.requests[1].params.metadata], ['ann', { plan: 'gold' }])
  const other = await openPage(third).reload()
  state.finish('Done.')
  await Promise.all([page.decide(true), other.decide(true)])
  assert.equal([refund.inputs.length, [page.status, other.status].sort()], [1, ['error', 'ready']])
  await page.resumeStream()
  assert.equal((await other.history()).messages, plain(page.messages))

  state.finish('Anew.')
  await other.sendMessage({ text: 'b2', messageId: page.messages[2].id })
  assert.equal(state.requests.at(-1).messages.map(textOf), ['a', 'one two', 'b2'])
  assert.equal(await sql(databaseUrl, `SELECT id FROM it_harness.runs WHERE state <> 'ended'`), [])
})

test('an answer that ended with no host is found, and a question that was stopped in the queue is kept', async () => {
  const { databaseUrl, state, work, host } = await setUp()
  const first = await host()
  const page = openPage(first)
  const sending = page.sendMessage({ text: 'a' })
  await until(() => page.messages.length === 2)
  await page.call('/c/stop', 'POST')
  await sending
  void page.sendMessage({ text: 'b' })
  await until(() => page.messages.length === 4)
  await first.close()
  state.finish('Both.')
  await work()
  await until(
    async () => (await sql(databaseUrl, `SELECT id FROM it_harness.runs WHERE state <> 'ended'`)).length === 0,
  )
  const { messages, resume } = await openPage(await host()).history()
  assert.equal([messages.map(shape), resume], [[['a'], [], ['b'], ['Both.']], false])
  assert.equal(state.requests[0].messages.map(textOf), ['ab'])
})

test('the worker makes the context from the user, and fails the run if it cannot', async () => {
  const { state, work, host } = await setUp()
  let isDown = false
  await work(async ({ client, metadata }) => (isDown ? Promise.reject(new Error('down')) : { client, ...metadata }))
  const page = openPage(await host())
  state.finish(toolCall({ id: 'w', name: 'whoami', input: {} }))
  await page.sendMessage({ text: 'a' })
  state.finish('Done.')
  await page.decide(true)
  assert.equal(page.lastMessage.parts[1].output, { client: 'ann', plan: 'gold' })
  isDown = true
  await page.sendMessage({ text: 'b' })
  assert.equal([page.lastMessage.metadata.status, state.calls], ['failed', 2])
  isDown = false
  state.finish('Back.')
  await page.sendMessage()
  assert.equal([page.shown(), state.requests[2].messages.map(textOf).at(-1)], [['Back.'], 'b'])
})

test.run()
