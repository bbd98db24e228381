/** Session locks as rows that expire. Holding one takes no connection, and it outlives a restart of the database. */
import type { Pool } from 'pg'
import type { Locker } from '../sessions/store.ts'
import { sleep } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'

const FIRST_RETRY_MS = 10
const LONGEST_RETRY_MS = 200

const ACQUIRE = `
  INSERT INTO it_harness.session_locks AS held VALUES ($1, $2, $3, now() + $4 * interval '1 ms')
  ON CONFLICT (key) DO UPDATE SET token = $2, owner = $3, expires_at = excluded.expires_at
  WHERE held.expires_at < now() OR held.owner = $3`

const RENEW = `
  UPDATE it_harness.session_locks SET expires_at = now() + $3 * interval '1 ms'
  WHERE key = ANY($1) AND token = ANY($2)`

const RELEASE = 'DELETE FROM it_harness.session_locks WHERE key = $1 AND token = $2'

export interface Leases {
  /** For one caller at a time for each key. */
  acquire: Locker['lock']
  /** What this process was given for the key. Only the database knows whether it still holds. */
  tokenOf(key: string): string | undefined
}

export function createLeases(pool: Pool, leaseMs: number): Leases {
  const tokens = new Map<string, string>()
  let renewal: NodeJS.Timeout | undefined

  /** One statement renews them all. If it fails, the next may still be in time. */
  function scheduleRenewal(): void {
    if (tokens.size === 0) return
    renewal ??= setTimeout(async () => {
      await pool.query(RENEW, [[...tokens.keys()], [...tokens.values()], leaseMs]).catch(noop)
      renewal = undefined
      scheduleRenewal()
    }, leaseMs / 4).unref()
  }

  async function release(key: string, token: string): Promise<void> {
    tokens.delete(key)
    await pool.query(RELEASE, [key, token]).catch(noop) // A lease that is not renewed frees itself.
  }

  return {
    async acquire(key, { signal, owner } = {}) {
      const token = crypto.randomUUID()
      const values = [key, token, JSON.stringify(owner), leaseMs]
      for (let waitMs = FIRST_RETRY_MS; (await pool.query(ACQUIRE, values)).rowCount === 0; waitMs *= 2) {
        await sleep(Math.min(waitMs, LONGEST_RETRY_MS) * (0.5 + Math.random() / 2), signal)
      }
      tokens.set(key, token)
      scheduleRenewal()
      return () => release(key, token)
    },
    tokenOf: (key) => tokens.get(key),
  }
}
