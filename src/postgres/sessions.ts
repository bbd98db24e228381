import type { Pool } from 'pg'
import { assertFunction, assertPositive } from '../core/checks.ts'
import { assertListOptions } from '../sessions/list.ts'
import { readerOf } from '../sessions/load.ts'
import type { SessionStore } from '../sessions/store.ts'
import { awaitTurn, createTurns, inTurn } from '../sessions/turns.ts'
import { createLeases } from './leases.ts'
import { listPage, readChanges } from './session-queries.ts'
import { migrateSessions, sessionKey } from './session-tables.ts'

export interface PostgresSessionsOptions {
  /** How long a lock outlasts a process that died or froze: 10 seconds by default. */
  leaseMs?: number
}

/**
 * A writer with a token must still have the lock, and one with none must find it free. FOR SHARE makes
 * the next holder wait for this statement, so it reads whatever got in.
 */
const APPEND = `
  WITH held AS (
    SELECT token, expires_at FROM it_harness.session_locks WHERE key = $1 FOR SHARE
  ), session AS (
    INSERT INTO it_harness.sessions AS old
    SELECT $1, $2, cardinality($4::text[]), now()
    WHERE EXISTS (SELECT FROM held WHERE token = $3)
       OR ($3 IS NULL AND NOT EXISTS (SELECT FROM held WHERE expires_at >= now()))
    ON CONFLICT (key) DO UPDATE SET length = old.length + excluded.length, updated_at = now()
    RETURNING length - cardinality($4) AS before
  )
  INSERT INTO it_harness.session_entries
  SELECT $1, before + number, entry FROM session, unnest($4) WITH ORDINALITY AS added (entry, number)`

/**
 * Sessions in PostgreSQL, on a pool that stays yours to end. The first use runs `migrateSessions`.
 *
 * @example
 * const bot = agent({ model, sessions: postgresSessions(new pg.Pool({ connectionString: databaseUrl })) })
 */
export function postgresSessions(pool: Pool, { leaseMs = 10_000 }: PostgresSessionsOptions = {}): SessionStore {
  assertFunction(pool?.query, 'postgresSessions needs a pg.Pool, so its query')
  assertPositive(Number.isFinite(leaseMs) ? leaseMs : String(leaseMs), 'postgresSessions: leaseMs')
  const leases = createLeases(pool, leaseMs)
  const takeTurn = createTurns()
  let migration: Promise<void> | undefined

  function migrated(): Promise<void> {
    return (migration ??= migrateSessions(pool).catch((thrown: unknown) => {
      migration = undefined
      throw thrown
    }))
  }

  async function query<Row extends object>(text: string, values?: unknown[]): Promise<Row[]> {
    await migrated()
    return (await pool.query<Row>(text, values)).rows
  }

  /** Waiters in this process take turns first, so only one of them asks the database. */
  const acquire: SessionStore['lock'] = async (session, options) => {
    const endTurn = await takeTurn(session, options)
    try {
      await migrated()
      const release = await leases.acquire(sessionKey(session), options)
      let released: Promise<void> | undefined
      return () => (released ??= release().then(endTurn))
    } catch (thrown) {
      await endTurn()
      throw thrown
    }
  }
  const lock: SessionStore['lock'] = (session, options) => awaitTurn(acquire(session, options), options?.signal)

  return {
    lock,
    async append(session, entries) {
      if (entries.length === 0) return
      const key = sessionKey(session)
      const token = leases.tokenOf(key)
      const values = [key, JSON.stringify(session), token, entries.map((entry) => JSON.stringify(entry))]
      await migrated()
      if ((await pool.query(APPEND, values)).rowCount !== 0) return
      const problem = token ? 'This process has lost' : 'Another process has'
      throw new Error(`${problem} the lock of session ${JSON.stringify(session)}, so nothing was appended`)
    },
    read: readerOf((session, cursor) => readChanges(query, session, cursor)),
    async list(options = {}) {
      assertListOptions(options)
      return listPage(query, options)
    },
    delete: (session) =>
      inTurn(lock, session, async () => {
        const deleted = await query('DELETE FROM it_harness.sessions WHERE key = $1 RETURNING key', [
          sessionKey(session),
        ])
        return deleted.length > 0
      }),
  }
}
