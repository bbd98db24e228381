/** The count of runs: its limit, and the wait for it to reach zero at shutdown. */
import { HarnessError } from '../frames/errors.ts'
import { systemClock } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { refuse, SHUTTING_DOWN } from './errors.ts'

export interface Slots {
  readonly taken: number
  /** Fires when shutdown begins. */
  draining: AbortSignal
  /** Fires when shutdown has waited long enough. */
  stopping: AbortSignal
  /** Refuses when the server or the key is full, or the server is closing. Otherwise gives the release, which may be called twice. */
  take(client: string | undefined): () => void
  /** Resolves when every slot is free. */
  drain(): Promise<void>
  stop(): void
}

export function createSlots(max: number, maxPerKey: number, holder = 'This key'): Slots {
  const holders = new Set<() => void>()
  const heldBy = new Map<string | undefined, number>()
  const draining = new AbortController()
  const stopping = new AbortController()
  let onEmpty = noop

  return {
    get taken() {
      return holders.size
    },
    draining: draining.signal,
    stopping: stopping.signal,
    take(client) {
      if (draining.signal.aborted) throw new HarnessError(SHUTTING_DOWN)
      const held = heldBy.get(client) ?? 0
      if (held >= maxPerKey) refuseAsFull(holder, maxPerKey)
      if (holders.size >= max) refuseAsFull('The server', max)
      const release = (): void => {
        if (!holders.delete(release)) return
        if (heldBy.get(client) === 1) heldBy.delete(client)
        else heldBy.set(client, heldBy.get(client)! - 1)
        if (holders.size === 0) onEmpty()
      }
      holders.add(release)
      heldBy.set(client, held + 1)
      return release
    },
    drain: () =>
      new Promise((resolve) => {
        onEmpty = resolve
        draining.abort()
        if (holders.size === 0) resolve()
      }),
    stop: () => stopping.abort(SHUTTING_DOWN.message),
  }
}

function refuseAsFull(who: string, limit: number): never {
  refuse(429, 'rate_limit', `${who} is at its limit of ${limit} runs.`, { retryable: true, retryAfterMs: 1000 })
}

export function endsWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const callOff = systemClock.after(ms, () => resolve(false))
    void work.then(() => (callOff(), resolve(true)))
  })
}
