import type { ClientBase, Pool } from 'pg'
import { noop } from '../streams/signals.ts'

/** A pool, or one connection of it. */
export type Database = Pick<ClientBase, 'query'>

/** Commits what `work` did, or nothing if it throws. */
export async function transaction<T>(pool: Pool, work: (db: ClientBase) => Promise<T>): Promise<T> {
  const client = await pool.connect()
  client.on('error', noop) // A connection that breaks between two queries would end the process.
  let isBroken = false
  try {
    await client.query('BEGIN ISOLATION LEVEL READ COMMITTED')
    const result = await work(client)
    await client.query('COMMIT')
    return result
  } catch (thrown) {
    await client.query('ROLLBACK').catch(() => (isBroken = true))
    throw thrown
  } finally {
    client.release(isBroken)
    client.off('error', noop)
  }
}
