/** The conformance check for session stores. */
import { randomUUID } from 'node:crypto'
import { describeError } from '../frames/errors.ts'
import type { History, Locker, SessionStore } from '../sessions/store.ts'
import { noop, raceSignal } from '../streams/signals.ts'
import { BASIC_CHECKS } from './store-checks/basic.ts'
import { BRANCH_CHECKS } from './store-checks/branches.ts'

export type CheckedStore = History & Locker & Partial<SessionStore>

export interface StoreReport {
  ok: boolean
  failures: { check: string; message: string }[]
}

export interface StoreCheckOptions {
  /** The time that one check may take: 10 seconds by default. */
  timeoutMs?: number
}

/**
 * Checks a store against what `history` relies on, with rewinds and forks, and `list`, `delete` and `read.since` where it has them. Give a function
 * to have it called twice, for two connections to one storage. It uses sessions of its own, and deletes them.
 */
export async function checkStore(
  open: CheckedStore | (() => CheckedStore | Promise<CheckedStore>),
  { timeoutMs = 10_000 }: StoreCheckOptions = {},
): Promise<StoreReport> {
  const [store, other] = typeof open === 'function' ? [await open(), await open()] : [open, open]
  const failures: StoreReport['failures'] = []
  const used = new Set<string>()

  async function inTime(work: Promise<unknown>): Promise<void> {
    const controller = new AbortController()
    const timer = setTimeout(() => controller.abort(new Error(`Still waiting after ${timeoutMs} ms`)), timeoutMs)
    await raceSignal(work, controller.signal).finally(() => clearTimeout(timer))
  }

  for (const [check, run] of Object.entries({ ...BASIC_CHECKS, ...BRANCH_CHECKS })) {
    const prefix = `check-${randomUUID()}`
    const id = (suffix = ''): string => (used.add(prefix + suffix), prefix + suffix)
    await inTime(run({ store, other, id })).catch((thrown: unknown) => {
      failures.push({ check, message: describeError(thrown).slice(0, 1000) })
    })
  }
  await inTime(Promise.allSettled([...used].map(async (each) => store.delete?.(each)))).catch(noop)
  return { ok: failures.length === 0, failures }
}
