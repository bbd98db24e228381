import PQueue from 'p-queue'
import { noop, raceSignal } from '../streams/signals.ts'
import type { Locker } from './store.ts'

/** Locks within one process, first come first served. A name that nobody holds takes no memory. */
export function createTurns(): Locker['lock'] {
  const queues = new Map<string, PQueue>()

  return (name, { signal } = {}) => {
    const queue = queues.get(name) ?? new PQueue({ concurrency: 1 }).on('idle', () => queues.delete(name))
    queues.set(name, queue)
    const turn = new Promise<() => Promise<void>>((grant) => {
      void queue.add(() => new Promise<void>((release) => grant(async () => release())))
    })
    return awaitTurn(turn, signal)
  }
}

/** Waits for a lock until the signal fires. A lock that comes too late is given back. */
export async function awaitTurn(
  turn: ReturnType<Locker['lock']>,
  signal: AbortSignal | undefined,
): ReturnType<Locker['lock']> {
  try {
    const release = await raceSignal(turn, signal)
    signal?.throwIfAborted()
    return release
  } catch (thrown) {
    turn.then((release) => release()).catch(noop)
    throw thrown
  }
}

export async function inTurn<T>(lock: Locker['lock'], name: string, work: () => T | Promise<T>): Promise<T> {
  const release = await lock(name)
  try {
    return await work()
  } finally {
    await release()
  }
}
