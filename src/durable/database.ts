/** The connections of a worker or a client, and what to do when they fail. */
import type { ClientConfig, Pool, PoolClient } from 'pg'
import { describeError } from '../frames/errors.ts'
import { sleep } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { pg } from './peers.ts'

const CONNECT_TIMEOUT_MS = 10_000
const RETRY_MS = 200

/** The SQLSTATEs of a lost connection, a lack of resources, a shutdown, a deadlock and an idle transaction. */
const PASSING_STATES = /^(08|53|57P|40|25P03)/

export function connectionOptions(databaseUrl: string): ClientConfig {
  if (!URL.canParse(databaseUrl) || !/^postgres(ql)?:\/\//.test(databaseUrl)) {
    throw new TypeError('databaseUrl must be a URL such as postgres://user:password@host:5432/database')
  }
  return {
    connectionString: databaseUrl,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
  }
}

/** The server ends a transaction that is idle for `frozenMs`, so a frozen process cannot keep rows locked. */
export function openPool(databaseUrl: string, frozenMs: number): Pool {
  // As a setting of the startup message, PgBouncer would refuse it.
  function verify(client: PoolClient, done: (thrown?: Error) => void): void {
    client
      .query(`SELECT set_config('idle_in_transaction_session_timeout', $1, false)`, [frozenMs])
      .then(() => done(), done)
  }
  const pool = new pg.Pool({ ...connectionOptions(databaseUrl), verify })
  // A broken connection fails its next query and is replaced. With no listener it would end the process.
  return pool.on('error', noop).on('connect', (client) => client.on('error', noop))
}

/** Whether the same query may succeed later. The driver gives no code to its own connection errors. */
export function isOutage(thrown: unknown): boolean {
  if (thrown instanceof pg.DatabaseError) return PASSING_STATES.test(thrown.code ?? '')
  const { code = '', message = '' } = (thrown ?? {}) as Partial<NodeJS.ErrnoException>
  return /^E(?!RR_)/.test(code) || /^(Connection terminated|Client has encountered|timeout e)/.test(message)
}

/** Says which database failed and why. It never shows the password. */
export function databaseError(databaseUrl: string, thrown: unknown): Error {
  const { host, pathname } = new URL(databaseUrl)
  const why = describeError(thrown instanceof AggregateError ? thrown.errors[0] : thrown)
  return new Error(`Cannot use the PostgreSQL database at ${host}${pathname}: ${why}`, { cause: thrown })
}

/** Repeats `work`, which must be safe to repeat, until the database is back, the signal fires or patience runs out. */
export async function throughOutage<T>(work: () => Promise<T>, signal: AbortSignal, patienceMs = Infinity): Promise<T> {
  for (const giveUpAt = performance.now() + patienceMs; ; await sleep(RETRY_MS, signal)) {
    try {
      return await work()
    } catch (thrown) {
      if (!isOutage(thrown) || performance.now() >= giveUpAt) throw thrown
    }
  }
}
