import { readFileSync, writeFileSync } from 'node:fs'
import { DBOS } from '@dbos-inc/dbos-sdk'
import * as assert from 'uvu/assert'
import { connectClient } from 'it-harness/durable'
import { postgresSessions } from 'it-harness/postgres'
import { readSession } from 'it-harness/sessions'
import { suite } from '../support/suite.ts'
import { createAgents, readActs } from './agents.ts'
import { createDatabase, scratchFile, sql } from './server.ts'
import { cleanUp, later, openPool, spawnWorker } from './support.ts'

const test = suite('stored format')
test.afterEach(cleanUp)

test(
  'a run and a session left in version 1 go on',
  async () => {
    const [databaseUrl, log] = [await createDatabase(), scratchFile()]
    await DBOS.migrate(databaseUrl, { schemaName: 'it_harness_dbos' })
    const sample = readFileSync(new URL('fixtures/version-1.sql', import.meta.url), 'utf8')
    await sql(databaseUrl, `SET session_replication_role = replica; ${sample}`) // Rows come in any order.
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

test.run()
