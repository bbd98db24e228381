/** Time that a run spends waiting for something else, such as a person or a queue. */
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
 * An agent's default deadline stands still meanwhile. Any other names the wait if it passes.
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
