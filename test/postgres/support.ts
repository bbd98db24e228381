import { fork } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import pg from 'pg'
import type { Frame, Frames } from 'it-harness'

const cleanups: (() => unknown)[] = []

/** Registers something for `cleanUp`, which each suite calls after each test. */
export function later<T>(value: T, close: (value: T) => unknown) {
  cleanups.push(() => close(value))
  return value
}

export async function cleanUp() {
  for (const close of cleanups.splice(0).reverse()) await close()
}

export function openPool(connectionString: string, max = 4) {
  return later(
    new pg.Pool({ connectionString, max }).on('error', () => {}),
    (pool) => pool.end(),
  )
}

export async function until(isSo: () => unknown, timeoutMs = 60_000) {
  for (const start = Date.now(); !(await isSo()); await delay(20)) {
    if (Date.now() - start > timeoutMs) throw new Error(`Never happened: ${String(isSo)}`)
  }
}

export function failureOf(work: Promise<unknown>) {
  return work.then(
    () => 'It did not fail',
    (thrown: Error) => thrown.message,
  )
}

export async function toArray(frames: Frames, into: Frame[] = []) {
  for await (const frame of frames) into.push(frame)
  return into
}

/** Starts worker-process.ts, and resolves when it takes runs. */
export async function spawnWorker(env: Record<string, string | number>) {
  const child = fork(new URL('worker-process.ts', import.meta.url), {
    execArgv: ['--import', 'tsx'],
    env: { ...process.env, ...env } as NodeJS.ProcessEnv,
  })
  const exited = once(child, 'exit')
  const end = (signal: NodeJS.Signals) => (child.kill(signal), exited)
  later(child, () => end('SIGKILL'))
  const [id] = await Promise.race([
    once(child, 'message'),
    exited.then(() => Promise.reject(new Error('The worker exited'))),
  ])
  return { id: id as string, pid: child.pid!, end, signal: (signal: NodeJS.Signals) => child.kill(signal) }
}
