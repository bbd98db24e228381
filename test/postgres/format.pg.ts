import { readFileSync, writeFileSync } from 'node:fs'
import { DBOS } from '@dbos-inc/dbos-sdk'
import * as assert from 'uvu/assert'
import { approve, awaitingApproval, toolResult } from 'it-harness'
import { connectClient, startWorker } from 'it-harness/durable'
import { postgresSessions } from 'it-harness/postgres'
import { readSession } from 'it-harness/sessions'
import { suite } from '../support/suite.ts'
import { createAgents, readActs } from './agents.ts'
import { createAgents as createUpgraded } from './fixtures/upgrade-agents.js'
import { createDatabase, scratchFile, sql } from './server.ts'
import { cleanUp, later, openPool, spawnWorker } from './support.ts'

const test = suite('stored format')
test.afterEach(cleanUp)

async function restore(databaseUrl: string, name: string) {
  await DBOS.migrate(databaseUrl, { schemaName: 'it_harness_dbos' })
  const sample = readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8')
  await sql(databaseUrl, `SET session_replication_role = replica; ${sample}`) // Rows come in any order.
}

test(
  'a run and a session left in version 1 go on',
  async () => {
    const [databaseUrl, log] = [await createDatabase(), scratchFile()]
    await restore(databaseUrl, 'version-1.sql')
    writeFileSync(`${log}.go`, '')
    await spawnWorker({ DATABASE_URL: databaseUrl, LOG: log })

    const client = later(await connectClient({ databaseUrl }), (each) => each.close())
    const result = await client.attach('sample').result()
    const expected = createAgents({}).clerk.run('charge')
    expected.steer('and then')
    assert.equal(result, await expected)
    assert.equal((await readSession(postgresSessions(openPool(databaseUrl)), 's')).messages.slice(1), result.messages)
    assert.equal([readActs(log)[0]!.what, readActs(log)[1]!.what], ['call_1', 'model 2'])
  },
  { timeoutMs: 120_000 },
)

test(
  'the runs that release 0.1.0 left waiting, queued or under way all finish, and no finished tool runs again',
  async () => {
    const databaseUrl = await createDatabase()
    await restore(databaseUrl, 'release-0.1.0.sql')
    const sessions = postgresSessions(openPool(databaseUrl))
    const ran: string[] = []
    const agents = createUpgraded(
      sessions,
      (label: string, what: string) => what === 'answer' || ran.push(`${label}: ${what}`),
    )
    const client = later(await connectClient({ databaseUrl }), (each) => each.close())
    const waiting = await client.list({ state: 'waiting' })
    assert.equal(waiting.map(({ id }) => id).sort(), ['delegate', 'external', 'refund', 'refund-alone'])
    later(await startWorker({ databaseUrl, agents }), (worker) => worker.stop())

    for (const { id } of waiting) {
      const { pending } = await client.attach(id).result()
      const answer =
        id === 'external'
          ? { input: toolResult(pending![0]!, 'Yes') }
          : { decisions: awaitingApproval(pending!).map(approve) }
      assert.ok(await client.attach(id).resume(answer), id)
    }
    const runs = await client.list()
    assert.is(runs.length, 10)
    for (const { id } of runs) {
      const { text, error, messages } = await client.attach(id).result()
      assert.equal([id, text, error], [id, 'All done.', undefined])
      if (/alone|hello/.test(id)) continue
      assert.equal((await readSession(sessions, id)).messages.slice(1, messages.length + 1), messages)
    }
    assert.equal(ran.sort(), ['delegate: refund', 'refund-alone: refund', 'refund: refund'])
    assert.is((await readSession(sessions, 'charge')).messages.length, 6)
  },
  { timeoutMs: 120_000 },
)

test.run()
