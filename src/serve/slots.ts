/** The count of runs: its limit, and the wait for it to reach zero at shutdown. */
import { HarnessError } from '../frames/errors.ts'
import { noop } from '../streams/signals.ts'
import { refuse, SHUTTING_DOWN } from './errors.ts'

export interface Slots {
  readonly taken: number
  /** Fires when shutdown begins. */
  draining: AbortSignal
  /** Fires when shutdown has waited long enough. */
  stopping: AbortSignal
  /** Refuses when the server is full or closing. Otherwise gives the release, which may be called twice. */
  take(): () => void
  /** Resolves when every slot is free. */
  drain(): Promise<void>
  stop(): void
}

export function createSlots(max: number): Slots {
  const holders = new Set<() => void>()
  const draining = new AbortController()
  const stopping = new AbortController()
  let onEmpty = noop

  return {
    get taken() {
      return holders.size
    },
    draining: draining.signal,
    stopping: stopping.signal,
    take() {
      if (draining.signal.aborted) throw new HarnessError(SHUTTING_DOWN)
      if (holders.size >= max) {
        refuse(429, 'rate_limit', `The server is at its limit of ${max} runs.`, { retryable: true, retryAfterMs: 1000 })
      }
      const release = (): void => {
        holders.delete(release)
        if (holders.size === 0) onEmpty()
      }
      holders.add(release)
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
