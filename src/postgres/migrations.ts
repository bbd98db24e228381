import type { ClientBase, Pool } from 'pg'
import { sleep } from '../streams/clock.ts'
import { transaction, type Database } from './transaction.ts'

/** A set of tables. Its version is the number of its steps that have run, so a released step never changes. */
export interface Tables {
  name: string
  steps: readonly string[]
}

const LOCK_RETRY_MS = 50

/** Runs `work` in a transaction, while no other host changes the schema. */
export async function withSchemaLock<T>(pool: Pool, work: (db: ClientBase) => Promise<T>): Promise<T> {
  // Each try has a transaction of its own. A holder that builds an index concurrently waits for the end of
  // any transaction that it finds in a query, so one that waited for the lock would deadlock with it.
  for (; ; await sleep(LOCK_RETRY_MS)) {
    const done = await transaction(pool, async (db) => {
      await db.query(`SET LOCAL idle_in_transaction_session_timeout = '5min'`)
      const lock = await db.query(`SELECT 1 WHERE pg_try_advisory_xact_lock(hashtextextended('it_harness.schema', 0))`)
      return lock.rowCount === 0 ? undefined : { value: await work(db) }
    })
    if (done) return done.value
  }
}

/** The steps that have not run yet. Throws when the database is ahead of this release. */
export async function missingSteps(db: Database, { name, steps }: Tables): Promise<string[]> {
  const found = await db.query(`SELECT 1 FROM pg_tables WHERE schemaname = 'it_harness' AND tablename = 'versions'`)
  if (found.rowCount === 0) return [...steps]
  const { rows } = await db.query<{ version: number }>('SELECT version FROM it_harness.versions WHERE name = $1', [
    name,
  ])
  const version = rows[0]?.version ?? 0
  if (version <= steps.length) return steps.slice(version)
  throw new Error(
    `The ${name} tables have version ${version}, and this release of it-harness reads up to ${steps.length}. Upgrade it.`,
  )
}

/** Brings the tables up to date, wholly or not at all. When they are, it only reads. */
export async function migrateTables(pool: Pool, tables: Tables): Promise<void> {
  if ((await missingSteps(pool, tables)).length === 0) return
  await withSchemaLock(pool, async (db) => {
    // IF NOT EXISTS would need the right to create a schema even when it exists.
    const schema = await db.query(`SELECT 1 FROM pg_namespace WHERE nspname = 'it_harness'`)
    if (schema.rowCount === 0) await db.query('CREATE SCHEMA it_harness')
    await db.query('CREATE TABLE IF NOT EXISTS it_harness.versions (name text PRIMARY KEY, version integer NOT NULL)')
    for (const step of await missingSteps(db, tables)) await db.query(step)
    await db.query('INSERT INTO it_harness.versions VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET version = $2', [
      tables.name,
      tables.steps.length,
    ])
  })
}
