/** Listing, pruning, edits and a pooler. */
import { writeFileSync } from 'node:fs'
import * as assert from 'uvu/assert'
import { approve, textOf } from 'it-harness'
import { connectClient, startWorker, type RunInfo } from 'it-harness/durable'
import { postgresSessions } from 'it-harness/postgres'
import { readTranscript } from 'it-harness/sessions'
import { openPool as openDurablePool } from '../../src/durable/database.ts'
import { suite } from '../support/suite.ts'
import { createAgents, readActs } from './agents.ts'
import { createDatabase, scratchFile, sql, startBouncer } from './server.ts'
import { cleanUp, failureOf, later, openPool, spawnWorker, until } from './support.ts'

const test = suite('operating durable runs')
test.afterEach(cleanUp)

const SLOW = { timeoutMs: 120_000 }
const ids = (runs: RunInfo[]) => runs.map(({ id }) => id)

async function open() {
  const databaseUrl = await createDatabase()
  const sessions = postgresSessions(openPool(databaseUrl))
  later(await startWorker({ databaseUrl, agents: createAgents({ sessions }) }), (worker) => worker.stop())
  return { databaseUrl, sessions, client: later(await connectClient({ databaseUrl }), (each) => each.close()) }
}

test(
  'runs are listed in pages, and pruned by the time since they ended',
  async () => {
    const { databaseUrl, sessions, client } = await open()
    for (const id of ['a/1', 'a/2', 'b/1']) await (await client.start('clerk', 'look', { id, session: id[0] })).result()
    for (const id of ['waits', 'late']) await (await client.start('clerk', 'refund', { id })).result()
    const first = await client.list({ limit: 3 })
    assert.equal(ids([...first, ...(await client.list({ after: first.at(-1) }))]), [
      'late',
      'waits',
      'b/1',
      'a/2',
      'a/1',
    ])
    assert.equal(first[0], { id: 'late', agent: 'clerk', state: 'waiting', updatedAt: first[0]!.updatedAt })
    assert.equal(ids(await client.list({ prefix: 'a/' })), ids(await client.list({ session: 'a', state: ['ended'] })))
    assert.equal(await client.list({ agent: 'clock' }), [])
    assert.match(await failureOf(client.list({ state: 'done' as never })), 'a state is one of')
    assert.match(await failureOf(client.prune({} as never)), 'olderThanMs must be')

    await sql(databaseUrl, `UPDATE it_harness.runs SET queued_at = queued_at - interval '2 days' WHERE id <> 'b/1'`)
    await client.attach('late').cancel()
    assert.is(await client.prune({ olderThanMs: 86_400_000 }), 2)
    assert.equal(ids(await client.list()), ['late', 'b/1', 'waits'])
    const left = `SELECT FROM it_harness.run_frames WHERE id LIKE 'a/%'
      UNION ALL SELECT FROM it_harness_dbos.workflow_status WHERE workflow_uuid LIKE 'a/%'`
    assert.equal(await sql(databaseUrl, left), [])
    assert.is((await readTranscript(sessions, 'a')).messages.length, 12)
  },
  SLOW,
)

test(
  'an edit that waits for an approval rewinds once, and its reply keeps its id',
  async () => {
    const { sessions, client } = await open()
    await (await client.start('clerk', 'look', { session: 's', sessionTurn: { messageId: 'm' } })).result()
    const sessionTurn = { rewind: { before: 'm' }, messageId: 'm', replyId: 'r' }
    const run = await client.start('clerk', 'refund', { session: 's', sessionTurn })
    await run.resume({ decisions: (await run.result()).pending!.map(approve) })
    assert.is((await run.result()).reason, 'end')
    const [question, ...reply] = (await readTranscript(sessions, 's')).messages
    assert.equal(
      [question!.id, textOf(question!.message), reply.map(({ replyId }) => replyId).join('')],
      ['m', 'refund', 'rrrrr'],
    )
  },
  SLOW,
)

test(
  'through a default PgBouncer a run is taken over from a killed worker and from a frozen one',
  async () => {
    const { url: databaseUrl } = later(await startBouncer(await createDatabase()), (bouncer) => bouncer.stop())
    const log = scratchFile()
    const spawn = () => spawnWorker({ DATABASE_URL: databaseUrl, LOG: log, LEASE_MS: 3000 })
    const reachedBy = (pid: number) =>
      until(() => readActs(log).some((act) => act.what === 'model 2' && act.pid === pid))
    const killed = await spawn()
    const client = later(await connectClient({ databaseUrl }), (each) => each.close())
    const run = await client.start('clerk', 'charge', { session: 's', metadata: { stall: ['model 2'] } })
    await reachedBy(killed.pid)
    await killed.end('SIGKILL')
    const frozen = await spawn()
    await reachedBy(frozen.pid)
    frozen.signal('SIGSTOP')
    writeFileSync(`${log}.go`, '')
    await spawn()
    assert.equal(await run.result(), await createAgents({}).clerk.run('charge'))

    const pool = later(openDurablePool(databaseUrl, 1234), (each) => each.end())
    const { rows } = await pool.query('SHOW idle_in_transaction_session_timeout')
    assert.equal(Object.values(rows[0]), ['1234ms'])
  },
  SLOW,
)

test.run()
