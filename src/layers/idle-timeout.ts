import { assertCalled, assertPositive } from '../core/checks.ts'
import { passingThrough, type Passage } from '../core/pass-through.ts'
import { answer, requestFrames } from '../core/request.ts'
import { CALL_GRACE_MS } from '../core/stop.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Layer } from '../core/types.ts'
import { error } from '../frames/factories.ts'
import { isProvisional, isTerminal, usageOf } from '../frames/guards.ts'
import { addUsage, type Usage } from '../frames/usage.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { PER_ATTEMPT } from './attempts.ts'

/**
 * Fails a model call, retryably, when its provider has been silent for `ms` (5 minutes by default).
 * Time that the reader takes does not count, and `run.keepAlive()` counts as a sign of life.
 * Around `retry`, `fallback` or `limiter`, it times each of their calls and none of their waits.
 * The `clock` is real time by default.
 */
export function idleTimeout(ms = 300_000, { clock = systemClock }: { clock?: Clock } = {}): Layer {
  assertCalled(ms, 'idleTimeout')
  assertPositive(ms, 'idleTimeout: ms')
  const message = `The model was silent for ${ms} ms`

  const layer: Layer = (inner) =>
    answer(
      passingThrough(async function* (request, run) {
        let waitingSince: number | undefined
        let callOff: (() => void) | undefined
        let pauses = 0
        let isExpired = false
        let usage: Usage | undefined

        // One timer checks a timestamp, which costs far less than a new timer for each frame.
        function check(): void {
          callOff = undefined
          if (waitingSince === undefined || pauses > 0 || run?.signal?.aborted) return
          const left = waitingSince + ms - clock.now()
          isExpired = left <= 0
          if (isExpired) reply.cancel(new DOMException(message, 'TimeoutError'))
          else callOff = clock.after(left, check)
        }

        function startWaiting(): void {
          waitingSince = clock.now()
          callOff ??= clock.after(ms, check)
        }

        function stopTimer(): void {
          callOff?.()
          callOff = noop
        }

        function keepAlive(): void {
          if (waitingSince !== undefined) waitingSince = clock.now()
          run?.keepAlive?.()
        }

        function pause(): () => void {
          pauses++
          return () => {
            if (--pauses === 0 && waitingSince !== undefined) startWaiting()
          }
        }

        const watched = PER_ATTEMPT.provide(run, [...(PER_ATTEMPT.get(run) ?? []), { layer, pause }])
        const reply = superviseRun((own) => inner(requestFrames(request), { ...own, keepAlive }), watched, {
          graceMs: CALL_GRACE_MS,
          onClose: stopTimer,
        })
        const rest: Passage = {
          source: reply,
          onWait: startWaiting,
          isWanted(frame) {
            waitingSince = undefined
            return isExpired && (isProvisional(frame) || frame.type === 'STEP' || isTerminal(frame))
          },
        }
        try {
          for (let frame; (frame = yield rest);) {
            // What comes too late must not become final, or the call could not be repeated. It is still billed.
            usage = usage ? addUsage(usage, usageOf(frame)) : usageOf(frame)
            if (!isTerminal(frame)) continue
            yield error({ message, source: 'idleTimeout', kind: 'timeout', retryable: true, ...(usage && { usage }) })
          }
        } finally {
          await reply.return()
        }
      }),
      { sharesMessages: true },
    )
  return layer
}
