import type { Pool } from 'pg'
import { privateEvent } from '../frames/events.ts'
import { isTerminal, usageOf } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { sleep } from '../streams/clock.ts'
import { raceSignal } from '../streams/signals.ts'
import { throughOutage } from './database.ts'
import { readFrames } from './run-tables.ts'

const POLL_MS = 10
const BATCHES_PER_READ = 64
const OUTAGE_PATIENCE_MS = 60_000

export type Reader = (id: string, from: number, signal: AbortSignal) => AsyncGenerator<Frame>

/** Readers that are up to date share one poll. NOTIFY would make every commit in the database take turns. */
export function createReader(pool: Pool): Reader {
  const waiters = new Set<{ id: string; length: number; wake(): void }>()
  let isPolling = false

  async function poll(): Promise<void> {
    isPolling = true
    while (waiters.size > 0) {
      const asked = [...waiters]
      // After a failure each reader is woken, and finds out for itself.
      const { rows } = await pool
        .query<{ id: string; length: number }>('SELECT id, length FROM it_harness.runs WHERE id = ANY($1)', [
          asked.map(({ id }) => id),
        ])
        .catch(() => ({ rows: [] }))
      const lengths = new Map(rows.map(({ id, length }) => [id, length]))
      for (const { id, length, wake } of asked) if (lengths.get(id) !== length) wake()
      await sleep(POLL_MS)
    }
    isPolling = false
  }

  async function grown(id: string, length: number, signal: AbortSignal): Promise<void> {
    const waiter = { id, length, wake: (): void => {} }
    const woken = new Promise<void>((resolve) => (waiter.wake = resolve))
    waiters.add(waiter)
    if (!isPolling) void poll()
    await raceSignal(woken, signal).finally(() => waiters.delete(waiter))
  }

  return async function* (id, from, signal) {
    for (let offset = from; ;) {
      signal.throwIfAborted()
      const reading = throughOutage(() => readFrames(pool, id, offset, BATCHES_PER_READ), signal, OUTAGE_PATIENCE_MS)
      const { frames, length, state } = await raceSignal(reading, signal)
      if (offset > length) throw new RangeError(`The run has ${length} frames, so there is no offset ${offset}`)
      for (const frame of frames) {
        signal.throwIfAborted()
        // Where the run waited and has since gone on, its END is history.
        yield ++offset < length && isTerminal(frame) ? privateEvent('run.waited', frame.content, usageOf(frame)) : frame
      }
      if (offset < length) continue
      if (state === 'waiting' || state === 'ended') return
      await grown(id, length, signal)
    }
  }
}
