/** Waiting that a busy machine cannot fool: time is counted in turns of the event loop, which slow down with it. */

import { performance } from 'node:perf_hooks'

// Taken now, so that a test runner's mock timers do not stop the kit.
const { setImmediate, setTimeout, clearTimeout } = globalThis

export const TICK_MS = 10

/** How long something that must happen may take. */
export const TIMEOUT_MS = 2000

/** How long a stop may take: the half second that a supervisor gives a stage, and a margin. */
export const STOP_MS = 750

export const LATE = Symbol('late')

/** Lets everything run that waits for neither a timer nor I/O. */
export async function turns(count = 3): Promise<void> {
  for (let turn = 0; turn < count; turn++) await new Promise((resolve) => setImmediate(resolve))
}

/** Lets `TICK_MS` of real time pass. */
export function tick(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, TICK_MS))
}

/** The time that this process has spent computing or waiting. Time that a busy machine kept from it is left out. */
export function ownTimeMs(): number {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000 + performance.nodeTiming.idleTime
}

/** The outcome of `work`, or LATE when the event loop has been free to run it for `ms`. */
export function within<T>(ms: number, work: PromiseLike<T> | T): Promise<T | typeof LATE> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined
    function wait(left: number): void {
      if (left <= 0) void turns().then(() => resolve(LATE))
      else timer = setTimeout(wait, TICK_MS, left - TICK_MS)
    }
    wait(ms)
    Promise.resolve(work)
      .finally(() => clearTimeout(timer))
      .then(resolve, reject)
  })
}

/** Whether `condition` comes to hold within `ms`. */
export async function eventually(ms: number, condition: () => boolean): Promise<boolean> {
  if (!condition()) await turns()
  for (let left = ms; left > 0 && !condition(); left -= TICK_MS) await tick().then(() => turns())
  return condition()
}
