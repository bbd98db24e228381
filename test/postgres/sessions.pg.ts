import * as assert from 'uvu/assert'
import { textOf } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { migrateSessions, postgresSessions } from 'it-harness/postgres'
import { readSession, type SessionEntry } from 'it-harness/sessions'
import { checkStore, scripted } from 'it-harness/testing'
import { withSchemaLock } from '../../src/postgres/migrations.ts'
import { suite } from '../support/suite.ts'
import { createDatabase, sql, startServer, stopServer } from './server.ts'
import { cleanUp, failureOf, openPool } from './support.ts'

const test = suite('postgresSessions')
test.afterEach(cleanUp)

const note = (data: unknown): SessionEntry[] => [{ type: 'note', name: 'test', data }]

test('passes the store conformance check', async () => {
  const url = await createDatabase()
  assert.equal(await checkStore(() => postgresSessions(openPool(url))), { ok: true, failures: [] })
})

test('eight hosts can migrate at once', async () => {
  const url = await createDatabase()
  await Promise.all(Array.from({ length: 8 }, () => migrateSessions(openPool(url, 1))))
  assert.equal(await sql(url, 'SELECT * FROM it_harness.versions'), [{ name: 'sessions', version: 1 }])
})

test('hosts that wait to migrate do not block one that builds indexes concurrently', async () => {
  const url = await createDatabase()
  const builder = openPool(url)
  await builder.query('CREATE TABLE sample (id integer)')
  const { waiting } = await withSchemaLock(openPool(url), async () => {
    const waiting = Promise.all(Array.from({ length: 30 }, () => migrateSessions(openPool(url, 1))))
    for (let each = 0; each < 300; each++) await builder.query('CREATE INDEX CONCURRENTLY ON sample (id)')
    return { waiting }
  })
  await waiting
  assert.equal(await sql(url, 'SELECT * FROM it_harness.versions'), [{ name: 'sessions', version: 1 }])
})

test('refuses tables from a newer release', async () => {
  const url = await createDatabase()
  await migrateSessions(openPool(url))
  await sql(url, 'UPDATE it_harness.versions SET version = 2')
  assert.match(await failureOf(postgresSessions(openPool(url)).read('a')), /have version 2.*reads up to 1/)
})

test('a role that cannot change the schema uses migrated tables', async () => {
  const url = new URL(await createDatabase())
  await migrateSessions(openPool(url.href))
  await sql(
    url.href,
    `CREATE ROLE plain LOGIN PASSWORD '${url.password}'; GRANT USAGE ON SCHEMA it_harness TO plain;
     GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA it_harness TO plain`,
  )
  url.username = 'plain'
  assert.equal((await checkStore(postgresSessions(openPool(url.href)))).failures, [])
})

test('a holder that lost its lock cannot append, and its release frees nothing', async () => {
  const url = await createDatabase()
  const [frozen, next] = [postgresSessions(openPool(url), { leaseMs: 600_000 }), postgresSessions(openPool(url))]
  const release = await frozen.lock('a')
  await frozen.append('a', note(1))
  await sql(url, `UPDATE it_harness.session_locks SET expires_at = now()`)
  const releaseNext = await next.lock('a')

  assert.match(await failureOf(frozen.append('a', note('late'))), 'has lost the lock')
  await next.append('a', note(2))
  await release()
  assert.match(await failureOf(frozen.append('a', note('later'))), 'Another process has the lock')
  await releaseNext()
  assert.equal(await frozen.read('a'), [...note(1), ...note(2)])
})

test('a lock outlives its lease while it is renewed, and frees when it is not', async () => {
  const url = await createDatabase()
  const pool = openPool(url, 1)
  const [holder, other] = [postgresSessions(pool, { leaseMs: 1500 }), postgresSessions(openPool(url))]
  await holder.lock('a')
  assert.match(await failureOf(other.lock('a', { signal: AbortSignal.timeout(3000) })), 'timeout')
  const onlyConnection = await pool.connect()
  await other.lock('a').then((release) => release())
  onlyConnection.release()
  assert.match(await failureOf(holder.append('a', note(1))), 'has lost the lock')
})

test('the same owner takes a lock over at once, and no other does', async () => {
  const url = await createDatabase()
  const [dead, heir] = [postgresSessions(openPool(url), { leaseMs: 600_000 }), postgresSessions(openPool(url))]
  await dead.lock('a', { owner: 'run 1' })
  assert.match(await failureOf(heir.lock('a', { owner: 'run 2', signal: AbortSignal.timeout(200) })), 'timeout')
  await heir.lock('a', { owner: 'run 1' })
  assert.match(await failureOf(dead.append('a', note(1))), 'has lost the lock')
})

test('300 held sessions leave a pool of one connection free', async () => {
  const pool = openPool(await createDatabase(), 1)
  const store = postgresSessions(pool)
  const ids = Array.from({ length: 300 }, (_, index) => `session ${index}`)
  const releases = await Promise.all(ids.map((id) => store.lock(id)))
  await Promise.all(ids.map((id) => store.append(id, note(id))))
  assert.equal((await pool.query('SELECT count(*)::int FROM it_harness.session_locks')).rows, [{ count: 300 }])
  await Promise.all(releases.map((release) => release()))
  assert.is((await store.list()).length, 300)
})

test('agents on four hosts take turns in one session', async () => {
  const url = await createDatabase()
  const model = scripted(({ messages }) => `seen ${messages.length}`)
  const hosts = Array.from({ length: 4 }, () => agent({ model, sessions: postgresSessions(openPool(url)) }))
  await Promise.all([...hosts, ...hosts].map((host) => host.run('hi', { session: 'shared' })))
  const { messages } = await readSession(postgresSessions(openPool(url)), 'shared')
  assert.equal(
    messages.map(textOf),
    [1, 3, 5, 7, 9, 11, 13, 15].flatMap((count) => ['hi', `seen ${count}`]),
  )
})

test('an outage is an error, and a lock survives it', async () => {
  const store = postgresSessions(openPool(await createDatabase()))
  const unmigrated = postgresSessions(openPool(await createDatabase()))
  await store.lock('a')
  await stopServer('fast')
  const failed = await agent({ model: scripted('hi'), sessions: unmigrated })
    .run('hi', { session: 'a' })
    .finally(startServer)
  assert.is(failed.error?.kind, 'storage')
  await store.append('a', note(1))
  assert.equal([await store.read('a'), await unmigrated.read('a')], [note(1), []])
})

test('a mistake in the options throws where the store is built', () => {
  assert.throws(() => postgresSessions('postgres://' as never), /pg\.Pool/)
  assert.throws(() => postgresSessions(openPool(''), { leaseMs: Infinity }), /leaseMs/)
})

test.run()
