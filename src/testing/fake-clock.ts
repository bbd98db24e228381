import type { Clock } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { watchRealWork } from './real-work.ts'
import { track } from './resources.ts'
import { eventually, TIMEOUT_MS, turns, within } from './waiting.ts'

export interface FakeClock extends Clock {
  /** Moves time on. Timers fire in order, and what each sets off runs before the next. */
  advance(ms: number): Promise<void>
  /** Waits until there is a timer, jumps to the earliest, and gives the length of the jump. */
  next(): Promise<number>
  /**
   * Awaits `work`, and jumps to the next timer whenever it stands still. It first waits for imports, files, crypto,
   * zlib, connections that are not stalled, and a child process or worker in its first 3 seconds, but not for real timers.
   */
  run<T>(work: PromiseLike<T>): Promise<T>
  /** How many timers are set. */
  readonly pending: number
}

interface Timer {
  at: number
  callback(): void
}

/**
 * A clock that moves only when it is told to. It starts at `now`, 0 by default.
 *
 * @example
 * const clock = fakeClock()
 * const flaky = wrap(scripted({ error: { status: 429 } }, 'Hello.'), retry({ clock }))
 * const result = await clock.run(collect(flaky([text('Hi')])))
 */
export function fakeClock({ now = 0 }: { now?: number } = {}): FakeClock {
  /** Earliest first, and in the order they were set. */
  const timers: Timer[] = []
  const standstill = watchRealWork()

  function after(ms: number, callback: () => void): () => void {
    if (ms === Infinity) return noop
    const timer = { at: now + (ms > 0 ? ms : 0), callback }
    timers.splice(timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer)
    track({ what: 'a timer of the fake clock', kind: 'timer', isOpen: () => timers.includes(timer) })
    return () => {
      const index = timers.indexOf(timer)
      if (index >= 0) timers.splice(index, 1)
    }
  }

  async function fireEarliest(): Promise<void> {
    const { at, callback } = timers.shift()!
    now = Math.max(now, at)
    callback()
    await turns()
  }

  async function advance(ms: number): Promise<void> {
    if (!(ms >= 0 && ms < Infinity)) throw new RangeError(`advance: ms must be a finite number from 0 up, not ${ms}`)
    await turns()
    const target = now + ms
    while (timers[0] && timers[0].at <= target) await fireEarliest()
    now = Math.max(now, target)
  }

  async function next(): Promise<number> {
    await turns()
    if (!(await eventually(TIMEOUT_MS, () => timers.length > 0))) throw new Error('next: no timer was set')
    const from = now
    await fireEarliest()
    return now - from
  }

  async function run<T>(work: PromiseLike<T>): Promise<T> {
    let isSettled = false
    const outcome = Promise.resolve(work)
    const settled = outcome.then(noop, noop).then(() => (isSettled = true))
    while (!isSettled) {
      while (!isSettled && timers.length === 0) await within(1, settled)
      await standstill(() => isSettled)
      if (!isSettled && timers.length > 0) await fireEarliest()
    }
    return outcome
  }

  return {
    now: () => now,
    after,
    advance,
    next,
    run,
    get pending() {
      return timers.length
    },
  }
}
