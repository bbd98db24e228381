/** Time that a run spends waiting for something else, such as a person or a queue. */
import type { Clock } from '../streams/clock.ts'
import { scopeKey } from './scope.ts'
import type { Run } from './types.ts'

/** Hears that a wait has begun, and gives the function to call when it is over. */
export type WaitListener = (what: string, options: WaitOptions) => () => void

export interface WaitOptions {
  /** The time counts towards every deadline, as it must for a wait that may never end. False by default. */
  counts?: boolean
}

const LISTENERS = scopeKey<WaitListener[]>('wait listeners')

/**
 * A copy of the run to pass to the inner stage, so that `listener` is told of each wait in it. A deadline does this.
 */
export function listenForWaits<Context>(run: Run<Context> | undefined, listener: WaitListener): Run<Context> {
  return LISTENERS.provide(run, [...(LISTENERS.get(run) ?? []), listener])
}

/**
 * Does `work`, and tells the deadlines around that the run is waiting for `what`, as in "a place in the queue".
 * The default deadlines of an agent and of a tool call stand still meanwhile. Any other names the wait if it passes.
 */
export async function whileWaiting<Value>(
  run: Run | undefined,
  what: string,
  work: () => Promise<Value>,
  options: WaitOptions = {},
): Promise<Value> {
  const ends = LISTENERS.get(run)?.map((listener) => listener(what, options))
  try {
    return await work()
  } finally {
    ends?.forEach((end) => end())
  }
}

/** A deadline that hears of waits. `onExpiry` gets words such as " while waiting for a place", or none. */
export function countDown(
  ms: number,
  { pauses, clock }: { pauses: boolean; clock: Clock },
  onExpiry: (during: string) => void,
): { onWait: WaitListener; callOff(): void } {
  const waits = new Set<{ what: string }>()
  function expire(): void {
    const named = [...new Set(Array.from(waits, ({ what }) => what))]
    onExpiry(named.length > 0 ? ` while waiting for ${named.join(' and ')}` : '')
  }
  let dueAt = clock.now() + ms
  let stopTimer = clock.after(ms, expire)
  let pausedAt = 0
  let pausing = 0
  let isOver = false

  return {
    onWait(what, { counts }) {
      const wait = { what }
      const isPausing = pauses && !counts
      waits.add(wait)
      if (isPausing && pausing++ === 0) {
        pausedAt = clock.now()
        stopTimer()
      }
      return () => {
        waits.delete(wait)
        if (!isPausing || --pausing > 0 || isOver) return
        dueAt += clock.now() - pausedAt
        stopTimer = clock.after(Math.max(0, dueAt - clock.now()), expire)
      }
    },
    callOff() {
      isOver = true
      stopTimer()
    },
  }
}
