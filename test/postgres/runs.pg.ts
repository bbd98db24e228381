/** The client and a worker in one process. */
import { setTimeout as delay } from 'node:timers/promises'
import * as assert from 'uvu/assert'
import {
  approve,
  awaitingApproval,
  collect,
  deny,
  event,
  isTerminal,
  param,
  subAgent,
  textOf,
  tool,
  toolResult,
  type Frame,
  type ToolDefinition,
} from 'it-harness'
import { connectClient, startWorker, type WorkerOptions } from 'it-harness/durable'
import { agent } from 'it-harness/harnesses'
import { postgresSessions } from 'it-harness/postgres'
import { memorySessions, readSession } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import { openPool as openRunPool } from '../../src/durable/database.ts'
import { suite } from '../support/suite.ts'
import { createAgents } from './agents.ts'
import { createDatabase, freePort, sql } from './server.ts'
import { cleanUp, failureOf, later, openPool, toArray, until } from './support.ts'

const test = suite('durable runs')
test.afterEach(cleanUp)

async function setUp() {
  const databaseUrl = await createDatabase()
  const client = later(await connectClient({ databaseUrl }), (each) => each.close())
  const work = async (agents: WorkerOptions['agents'], options?: Partial<WorkerOptions>) =>
    later(await startWorker({ databaseUrl, agents, drainMs: 0, onWarning() {}, ...options }), (each) => each.stop())
  return { databaseUrl, client, work }
}

/** An agent that calls one tool, which waits to be let through, and then repeats all that it was told. */
function gated(definition: Partial<ToolDefinition<unknown>> = {}, options = {}) {
  const state = { starts: 0, open: () => {}, signal: undefined as AbortSignal | undefined }
  const opened = new Promise<void>((resolve) => (state.open = resolve))
  const wait = tool({
    name: 'wait',
    inputSchema: { type: 'object' },
    execute(_, { signal }) {
      state.starts++
      state.signal = signal
      return opened.then(() => 'waited')
    },
    ...definition,
  })
  const model = scripted(({ messages }) =>
    messages.at(-1)!.role === 'user' && textOf(messages.at(-1)!) === 'go'
      ? { text: 'One moment.', calls: [{ name: 'wait' }] }
      : messages
          .filter(({ role }) => role === 'user')
          .map(textOf)
          .join('+'),
  )
  return Object.assign(state, { model, agents: { main: agent({ model, tools: [wait], ...options }) } })
}

test('a run gives what the agent gives in one process, and can be read from every offset', async () => {
  const { client, work } = await setUp()
  const agents = createAgents({ paceMs: 1 })
  const input = 'charge \0 \ud83d 会話'
  const run = await client.start('clerk', input)
  assert.is(await run.status(), 'queued')
  await work(agents)

  const frames = await toArray(run.frames())
  assert.equal(await collect(frames), await agents.clerk.run(input))
  for (let from = 0; from <= frames.length; from++)
    assert.equal(await toArray(run.frames({ from })), frames.slice(from))
  assert.match(await failureOf(toArray(run.frames({ from: frames.length + 1 }))), 'no offset')
  assert.is(await run.status(), 'ended')
})

test('text is written in batches', async () => {
  const { databaseUrl, client, work } = await setUp()
  await work({ main: agent({ model: scripted(Array.from({ length: 5000 }, () => 'x')) }) })
  assert.is((await (await client.start('main', 'go')).result()).text.length, 5000)
  const [{ count }] = await sql(databaseUrl, 'SELECT count(*)::int FROM it_harness.run_frames')
  assert.ok(count < 50, `${count} writes`)
})

test('an id starts one run, and is refused for another request', async () => {
  const { client, work } = await setUp()
  const model = scripted(() => 'once')
  await work({ main: agent({ model }) })
  const start = () => client.start('main', 'go', { id: 'order/1' }).then((run) => run.result())
  const results = [...(await Promise.all([start(), start(), start()])), await start()]
  assert.equal(
    results.map(({ text }) => text),
    ['once', 'once', 'once', 'once'],
  )
  assert.is(model.requests.length, 1)
  assert.match(await failureOf(client.start('main', 'other', { id: 'order/1' })), 'was started with another')
})

test('detaching does not cancel, and reattaching shows no gap and no repeat', async () => {
  const { client, work } = await setUp()
  await work(createAgents({ paceMs: 2 }))
  const { id } = await client.start('clerk', 'go')
  const seen: Frame[] = []
  while (!seen.some(isTerminal)) {
    for await (const frame of client.attach(id).frames({ from: seen.length })) if (seen.push(frame) % 7 === 0) break
  }
  assert.equal(seen, await toArray(client.attach(id).frames()))
  assert.is((await collect(seen)).reason, 'end')
})

test('a signal or close() detaches a reader that is waiting', async () => {
  const { client } = await setUp()
  const run = await client.start('main', 'go')
  assert.match(await failureOf(run.result({ signal: AbortSignal.timeout(50) })), 'timeout')
  const reading = failureOf(run.result())
  await client.close()
  assert.equal([await reading, await failureOf(run.status())], ['The client is closed', 'The client is closed'])
})

test('steering lands before the next model call, and is refused at the end', async () => {
  const { client, work } = await setUp()
  const subject = gated()
  await work(subject.agents)
  const run = await client.start('main', 'go')
  await until(() => subject.starts)
  assert.equal([await run.steer('a'), await run.steer([param('maxTokens', 7), 'b'])], [true, true])
  subject.open()
  assert.is((await run.result()).text, 'go+a+b')
  assert.is(subject.model.requests[1]!.params.maxTokens, 7)
  assert.is(await run.steer('late'), false)
})

test('steering that races the end is either in the messages or refused', async () => {
  const { client, work } = await setUp()
  await work({ main: agent({ model: scripted(() => 'ok'), maxIterations: 3 }) })
  const race = async () => {
    const run = await client.start('main', 'go')
    const accepted: string[] = []
    for (let count = 0; await run.steer(String(count)); count++) {
      accepted.push(String(count))
      await delay(5 + count) // Ever slower, so that a worker at any speed finds the inbox empty at last.
    }
    assert.equal((await run.result()).messages.filter(({ role }) => role === 'user').map(textOf), accepted)
  }
  await Promise.all([race(), race(), race()])
})

test('cancel reaches a running tool, and the session stays valid', async () => {
  const { client, work } = await setUp()
  const sessions = memorySessions()
  const subject = gated({}, { sessions })
  await work(subject.agents)
  const run = await client.start('main', 'go', { session: 's' })
  await until(() => subject.starts)
  assert.is(await run.cancel('enough'), true)
  const { reason, detail, messages } = await run.result()
  assert.equal([reason, detail, subject.signal!.aborted], ['aborted', 'enough', true])
  assert.equal((await readSession(sessions, 's')).messages.slice(1), messages)
  assert.is(await run.cancel(), false)
  assert.is((await (await client.start('main', 'again', { session: 's' })).result()).text, 'go+again')
})

test('a run that no worker has is cancelled at once and never runs', async () => {
  const { client, work } = await setUp()
  const model = scripted(() => 'ok')
  const [first, second, third] = [
    await client.start('main', 'a', { session: 's' }),
    await client.start('main', 'b', { session: 's' }),
    await client.start('main', 'c', { session: 's' }),
  ]
  for (const run of [second, first]) await run.cancel()
  assert.is((await first.result()).reason, 'aborted')
  await work({ main: agent({ model, sessions: memorySessions() }) })
  await third.result()
  assert.equal(
    model.requests.map(({ messages }) => messages.map(textOf)),
    [['c']],
  )
})

for (const session of [undefined, 's']) {
  test(`a run that waits for approval holds no slot, ${session ? 'with' : 'without'} a session`, async () => {
    const { client, work } = await setUp()
    const sessions = memorySessions()
    const subject = gated({ needsApproval: true }, { sessions })
    subject.open()
    await work(subject.agents, { concurrency: 1 })
    const run = await client.start('main', 'go', { session })
    const before = await toArray(run.frames())
    const decisions = awaitingApproval((await collect(before)).pending).map(approve)
    assert.equal([await run.status(), decisions.length, await run.steer('no')], ['waiting', 1, false])
    assert.is((await (await client.start('main', 'other')).result()).text, 'other')

    assert.is(await run.resume({ decisions: [{ ...decisions[0]!, input: { other: true } }] }), false)
    const answers = await Promise.all([run.resume({ decisions }), run.resume({ decisions })])
    assert.is(answers.filter(Boolean).length, 1)
    const after = await toArray(run.frames({ from: before.length }))
    const whole = await toArray(run.frames())
    assert.equal(whole.slice(before.length), after)
    assert.is(whole.filter(isTerminal).length, 1)
    const { text, pending, messages } = await collect(whole)
    assert.equal([text, pending, subject.starts], ['go', undefined, 1])
    assert.equal(
      messages.map(({ role }) => role),
      ['assistant', 'tool', 'assistant'],
    )
    if (session) assert.equal((await readSession(sessions, session)).messages.slice(1), messages)
  })
}

test('a waiting run can be denied, given a result, or cancelled', async () => {
  const { client, work } = await setUp()
  const [asks, external] = [gated({ needsApproval: true }), gated({ external: true })]
  await work({ asks: asks.agents.main, external: external.agents.main })
  const runs = await Promise.all(['asks', 'external', 'asks'].map((name) => client.start(name, 'go')))
  const [call] = (await Promise.all(runs.map((run) => run.result())))[0]!.pending!
  await runs[0]!.resume({ decisions: [deny(call!, 'too much')] })
  await runs[1]!.resume({ input: toolResult(call!, 'by hand') })
  await runs[2]!.cancel()
  const [denied, answered, cancelled] = await Promise.all(runs.map((run) => run.result()))
  assert.match(JSON.stringify(denied!.messages[1]), 'too much')
  assert.match(JSON.stringify(answered!.messages[1]), 'by hand')
  assert.equal([denied!.reason, answered!.reason, cancelled!.reason, asks.starts], ['end', 'end', 'aborted', 0])
})

test('the runs of a session go in order, and those that wait hold no slot', async () => {
  const { databaseUrl, client, work } = await setUp()
  const subject = gated({}, { sessions: postgresSessions(openPool(databaseUrl)) })
  await work(subject.agents, { concurrency: 2 })
  const runs = []
  for (const input of ['go', 'a', 'b', 'c']) runs.push(await client.start('main', input, { session: 's' }))
  assert.is((await (await client.start('main', 'other')).result()).text, 'other')
  subject.open()
  assert.is((await runs.at(-1)!.result()).text, 'go+a+b+c')
})

test('a worker that stops finishes the turn, and the next goes on from there', async () => {
  const { client, work } = await setUp()
  let hooked = 0
  const subject = gated(
    {},
    {
      hooks: {
        afterTool: () => {
          hooked++
        },
      },
    },
  )
  const worker = await work(subject.agents, { drainMs: 600_000 })
  const run = await client.start('main', 'go')
  await until(() => subject.starts)
  await run.steer('more')
  const stopping = worker.stop()
  subject.open()
  await stopping
  assert.is(subject.model.requests.length, 1)

  await work(subject.agents)
  const { text, messages } = await run.result()
  assert.equal([text, subject.starts, hooked, subject.model.requests.length], ['go+more', 1, 1, 2])
  assert.match(JSON.stringify(messages[1]), 'waited')
})

test('a cancel holds when its worker is gone', async () => {
  const { client, work } = await setUp()
  const subject = gated({ idempotent: true })
  const worker = await work(subject.agents)
  const run = await client.start('main', 'go')
  await until(() => subject.starts)
  await worker.stop()
  await run.cancel('enough')
  await work(subject.agents)
  assert.equal([(await run.result()).detail, subject.starts], ['enough', 1])
})

test('a tool is told the id of its run', async () => {
  const { client, work } = await setUp()
  const subject = gated({ execute: (_, { request }) => request.params.metadata }, { settings: { metadata: { a: 1 } } })
  await work(subject.agents)
  const { messages } = await (await client.start('main', 'go', { id: 'r1' })).result()
  assert.equal(messages[1]!.content, [
    { type: 'tool_result', id: 'call_1', name: 'wait', output: '{"a":1,"runId":"r1"}' },
  ])
})

test('an unknown agent, a failed model and a throw each end the run with an error', async () => {
  const { client, work } = await setUp()
  const throws = scripted(() => Promise.reject(new Error('a bug')))
  await work({ fails: agent({ model: scripted({ error: 'no luck' }) }), throws: agent({ model: throws }) })
  const errorOf = async (name: string) => (await (await client.start(name, 'go')).result()).error?.message
  assert.equal(await Promise.all(['toString', 'fails', 'throws'].map(errorOf)), [
    'The worker has no agent named "toString". Its agents are: fails, throws',
    'no luck',
    'a bug',
  ])
})

test('a frame that is not JSON fails the run at once', async () => {
  const { client, work } = await setUp()
  const subject = gated({ idempotent: true, execute: (_, { emit }) => emit(event('count', 1n)) })
  await work(subject.agents)
  assert.match((await (await client.start('main', 'go')).result()).error!.message, 'BigInt')
})

test('an approval inside a sub-agent resumes it where it was', async () => {
  const { client, work } = await setUp()
  const child = gated({ needsApproval: true })
  child.open()
  const tools = [subAgent({ name: 'helper', description: 'Helps', agent: child.agents.main })]
  await work({
    main: agent({ model: scripted({ calls: [{ name: 'helper', input: { task: 'go' } }] }, 'done'), tools }),
  })
  const run = await client.start('main', 'delegate')
  assert.ok(await run.resume({ decisions: awaitingApproval((await run.result()).pending).map(approve) }))
  assert.equal([(await run.result()).text, child.starts, child.model.requests.length], ['done', 1, 2])
})

test('a step that can never be recorded ends the run, after a bounded number of tries', async () => {
  const { databaseUrl, client, work } = await setUp()
  await sql(databaseUrl, `ALTER TABLE it_harness_dbos.operation_outputs ADD CHECK (function_name <> 'model 1')`)
  const model = scripted(() => 'ok')
  await work({ main: agent({ model }) })
  const { error } = await (await client.start('main', 'go')).result()
  assert.equal([error?.kind, model.requests.length], ['crash_loop', 10])
})

test('delete removes all of a run that has ended', async () => {
  const { databaseUrl, client, work } = await setUp()
  const subject = gated()
  await work(subject.agents)
  const run = await client.start('main', 'go')
  assert.match(await failureOf(run.delete()), 'has not ended')
  subject.open()
  await run.result()
  await run.delete()
  for (const table of ['.runs', '.run_frames', '_dbos.workflow_status', '_dbos.operation_outputs']) {
    assert.equal(await sql(databaseUrl, `SELECT * FROM it_harness${table}`), [])
  }
  for (const use of [() => run.result(), () => run.steer('a'), () => run.cancel(), () => run.resume({})]) {
    assert.match(await failureOf(use()), 'There is no run with the id')
  }
})

test('bad input is refused before it is stored', async () => {
  const { databaseUrl, client } = await setUp()
  for (const id of ['', 'a\0', '\ud83d', 'x'.repeat(257)]) assert.throws(() => client.attach(id), /A run's id/)
  assert.match(await failureOf(client.start('main', { role: 'system', content: 'x' } as never)), 'role must be')
  assert.match(await failureOf(client.start('main', 'go', { metadata: { count: 1n } })), 'BigInt')
  assert.match(await failureOf(toArray(client.attach('a').frames({ from: -1 }))), 'from must be')
  assert.equal(await sql(databaseUrl, 'SELECT * FROM it_harness.runs'), [])
})

test('steering has a limit', async () => {
  const { databaseUrl, client } = await setUp()
  const run = await client.start('main', 'go')
  await sql(databaseUrl, `UPDATE it_harness.runs SET inbox = array_fill('[]'::text, '{999}')`)
  assert.ok(await run.steer('the last'))
  assert.match(await failureOf(run.steer('one more')), 'can be steered 1000 times')
})

test('an unreachable database is named, without its password', async () => {
  const host = `127.0.0.1:${await freePort()}`
  const databaseUrl = `postgres://user:secret@${host}/runs`
  const expected = `Cannot use the PostgreSQL database at ${host}/runs: connect ECONNREFUSED ${host}`
  assert.is(await failureOf(connectClient({ databaseUrl })), expected)
  assert.is(await failureOf(startWorker({ databaseUrl, agents: gated().agents })), expected)
})

test('a connection that breaks while nobody listens does not end the process', async () => {
  const databaseUrl = await createDatabase()
  const pool = later(openRunPool(databaseUrl, 10_000), (each) => each.end())
  const connection = later(await pool.connect(), (each) => each.release(true))
  const ended = new Promise((resolve) => connection.once('end', resolve))
  await sql(databaseUrl, 'SELECT pg_terminate_backend($1)', [
    (await connection.query('SELECT pg_backend_pid() AS pid')).rows[0].pid,
  ])
  await ended
  assert.is((await pool.query('SELECT')).rowCount, 1)
})

test('clients can create the tables at once, and refuse newer ones', async () => {
  const databaseUrl = await createDatabase()
  for (const client of await Promise.all([1, 2, 3, 4].map(() => connectClient({ databaseUrl })))) await client.close()
  await sql(databaseUrl, 'UPDATE it_harness.versions SET version = 2')
  assert.match(await failureOf(connectClient({ databaseUrl })), /runs tables have version 2/)
})

test.run()
