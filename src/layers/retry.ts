import { assertCalled, assertFunction } from '../core/checks.ts'
import { passingThrough, passReply } from '../core/pass-through.ts'
import { answer } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { error, reset } from '../frames/factories.ts'
import type { ErrorContent } from '../frames/types.ts'
import { sleep, systemClock, type Clock } from '../streams/clock.ts'
import { beginAttempts, REFUSING_STATUS } from './attempts.ts'
import { assertAtLeastOne, isFinal } from './shared.ts'

export interface RetryOptions {
  /** The first attempt included: 8 by default. */
  maxAttempts?: number
  /** The first wait, which then doubles: 500 ms by default. Each wait is 50 to 100% of its value. */
  baseDelayMs?: number
  /** 30 seconds by default. */
  maxDelayMs?: number
  /** The longest that a provider's retry-after is obeyed: 60 seconds by default. */
  maxRetryAfterMs?: number
  /** Your own rule. Return nothing to leave it to the error's `retryable`. */
  shouldRetry?(error: ErrorContent, attempt: number): boolean | undefined
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
  random?(): number
}

/**
 * Repeats a model call that failed before or during its stream. A RESET retracts the failed attempt.
 * It goes upstream of the tools, and never repeats what a STEP has made final.
 * By default it makes up to 8 attempts, with backoff from 500 ms to 30 s.
 *
 * @example
 * const patient = wrap(model, retry({ maxAttempts: 3 }))
 */
export function retry(options: RetryOptions = {}): Layer {
  assertCalled(options, 'retry')
  const { maxAttempts = 8, baseDelayMs = 500, maxDelayMs = 30_000, maxRetryAfterMs = 60_000 } = options
  const { shouldRetry, clock = systemClock, random = Math.random } = options
  assertAtLeastOne(maxAttempts, 'retry: maxAttempts')
  for (const [name, ms] of Object.entries({ baseDelayMs, maxDelayMs, maxRetryAfterMs })) {
    if (typeof ms !== 'number' || !(ms >= 0)) throw new RangeError(`retry: ${name} must be 0 or more, not ${ms}`)
  }
  if (shouldRetry !== undefined) assertFunction(shouldRetry, 'retry: shouldRetry')

  function delayAfter(failure: ErrorContent, attempt: number): number {
    const backoff = Math.min(baseDelayMs * 2 ** Math.min(attempt - 1, 64), maxDelayMs) * (0.5 + random() / 2)
    return Math.round(Math.max(backoff, Math.min(failure.retryAfterMs || 0, maxRetryAfterMs)))
  }

  return (inner) =>
    answer(
      passingThrough(async function* (request, run) {
        const { call, release } = beginAttempts(run)
        try {
          for (let attempt = 1; ; attempt++) {
            let isKept = false
            const terminal = yield* passReply(call(inner, request), (frame) => (isKept ||= isFinal(frame)))
            // An error that counts its attempts has been retried further in.
            if (terminal.type !== 'ERROR' || isKept || terminal.content.attempts !== undefined) return yield terminal

            const { usage, ...failure } = terminal.content
            if (run?.signal?.aborted) return yield aborted(run.signal, usage)
            if (failure.status && failure.status === REFUSING_STATUS.get(run)) return yield terminal
            const isWanted = shouldRetry?.(failure, attempt) ?? failure.retryable
            if (!isWanted && !failure.retryable && attempt === 1) return yield terminal
            if (!isWanted || attempt >= maxAttempts) {
              const message = attempt > 1 ? `${failure.message} (after ${attempt} attempts)` : failure.message
              return yield error({ ...terminal.content, message, attempts: attempt, cause: failure })
            }

            const delayMs = delayAfter(failure, attempt)
            yield reset({ reason: 'retry', error: failure, attempt, delayMs, ...(usage && { usage }) })
            try {
              if (delayMs > 0) await sleep(delayMs, run?.signal, clock)
              run?.signal?.throwIfAborted()
            } catch {
              return yield aborted(run!.signal)
            }
          }
        } finally {
          release()
        }
      }),
      { sharesMessages: true },
    )
}
