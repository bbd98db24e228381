/** Waiting for state that a socket's events change. */
import { onAbort, type Clock } from 'it-harness'

export interface Changes {
  notify(): void
  /** Waits until the condition holds, the signal fires or the time is up, and says whether it holds. */
  until(condition: () => unknown, limits: { signal?: AbortSignal; ms?: number }): Promise<boolean>
}

export function createChanges(clock: Clock): Changes {
  const checks = new Set<() => void>()
  return {
    notify: () => checks.forEach((check) => check()),
    until(condition, { signal, ms }) {
      if (condition() || signal?.aborted) return Promise.resolve(Boolean(condition()))
      return new Promise((resolve) => {
        const callOff = ms === undefined ? undefined : clock.after(ms, finish)
        const stopListening = onAbort(signal, finish)
        checks.add(check)

        function check(): void {
          if (condition()) finish()
        }

        function finish(): void {
          checks.delete(check)
          callOff?.()
          stopListening()
          resolve(Boolean(condition()))
        }
      })
    },
  }
}
