import PQueue from 'p-queue'
import { assertCalled, assertPositive } from '../core/checks.ts'
import { answer, forward } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { whileWaiting } from '../core/waits.ts'
import { aborted } from '../frames/errors.ts'
import type { Terminal } from '../frames/types.ts'
import { noop, onAbort } from '../streams/signals.ts'
import { beginAttempts } from './attempts.ts'
import { assertAtLeastOne } from './shared.ts'

export interface LimiterOptions {
  /** How many calls stream at once. No limit by default. */
  concurrency?: number
  /** How many calls start in any `intervalMs`. No limit by default. */
  requests?: number
  /** One minute by default. */
  intervalMs?: number
}

/**
 * Makes model calls wait their turn, first come first served. Every model and run that uses this one layer shares
 * its limits. A call holds its place until its stream ends, its reader leaves or its run is cancelled.
 *
 * @example
 * const polite = agent({ model, attemptLayers: [limiter({ concurrency: 4, requests: 50 })] })
 */
export function limiter(options: LimiterOptions = {}): Layer {
  assertCalled(options, 'limiter')
  const { concurrency, requests, intervalMs = 60_000 } = options
  if (concurrency === undefined && requests === undefined) throw new TypeError('limiter: give concurrency or requests')
  assertAtLeastOne(concurrency ?? Infinity, 'limiter: concurrency')
  assertAtLeastOne(requests ?? Infinity, 'limiter: requests')
  assertPositive(intervalMs, 'limiter: intervalMs')
  const queue = new PQueue({
    concurrency: concurrency ?? Infinity,
    ...(Number.isFinite(requests) && { intervalCap: requests, interval: intervalMs, strict: true }),
  })

  /** Says whether the turn came. The signal gives up the place, in the queue or at its head. */
  function waitForTurn(signal: AbortSignal): Promise<boolean> {
    return new Promise((resolve) => {
      const hold = (): Promise<never> => (resolve(true), new Promise(noop))
      queue.add(hold, { signal }).catch(() => resolve(false))
    })
  }

  return (inner) =>
    answer(async function* (request, run) {
      const place = new AbortController()
      const stopListening = onAbort(run?.signal, () => place.abort())
      const { call, release } = beginAttempts(run)
      let terminal: Terminal
      try {
        const hasTurn =
          (await whileWaiting(run, "a place in a limiter's queue", () => waitForTurn(place.signal))) &&
          !place.signal.aborted
        terminal = hasTurn ? yield* forward(call(inner, request)) : aborted(run!.signal)
      } finally {
        place.abort()
        stopListening()
        release()
      }
      yield terminal
    })
}
