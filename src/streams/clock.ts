import { raceSignal, noop } from './signals.ts'

/** Time, as something that a test can replace. */
export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number
  /** Calls back after `ms`, and returns the function that calls it off. */
  after(ms: number, callback: () => void): () => void
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1

const { timeOrigin } = performance

/** Real time and real timers: the default `clock` of everything that waits. */
export const systemClock: Clock = {
  now: () => timeOrigin + performance.now(),
  after(ms, callback) {
    if (ms === Infinity) return noop
    const timer = setTimeout(callback, Math.min(ms, LONGEST_TIMER_MS))
    return () => clearTimeout(timer)
  },
}

/** Waits for `ms` on the `clock`, real time by default. It rejects with the signal's reason if that fires first. */
export async function sleep(ms: number, signal?: AbortSignal, clock: Clock = systemClock): Promise<void> {
  let callOff = noop
  try {
    await raceSignal(new Promise<void>((resolve) => (callOff = clock.after(ms, resolve))), signal)
  } finally {
    callOff()
  }
}
