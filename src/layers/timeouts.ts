import { assertPositive } from '../core/checks.ts'
import { answer, requestFrames } from '../core/request.ts'
import { supervise } from '../core/supervise.ts'
import type { Layer } from '../core/types.ts'
import { error } from '../frames/factories.ts'
import type { Frame } from '../frames/types.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'

/** How long a stopped model call has to report its usage. */
const MODEL_GRACE_MS = 100

/**
 * Fails a model call, retryably, when its provider has been silent for `ms` (5 minutes by default).
 * Time that the reader takes does not count, and `run.keepAlive()` counts as a sign of life.
 */
export function idleTimeout(ms = 300_000, { clock = systemClock }: { clock?: Clock } = {}): Layer {
  assertPositive(ms, 'idleTimeout: ms')

  return (inner) =>
    answer(async function* (request, run) {
      let waitingSince: number | undefined
      let callOff: (() => void) | undefined
      let expired: string | undefined

      // One timer checks a timestamp, which costs far less than a new timer for each frame.
      function check(): void {
        callOff = undefined
        if (waitingSince === undefined || run?.signal?.aborted) return
        const left = waitingSince + ms - clock.now()
        if (left > 0) callOff = clock.after(left, check)
        else reply.cancel(new DOMException((expired = `The model was silent for ${ms} ms`), 'TimeoutError'))
      }

      function keepAlive(): void {
        if (waitingSince !== undefined) waitingSince = clock.now()
        run?.keepAlive?.()
      }

      const reply = supervise((signal) => inner(requestFrames(request), { ...run, signal, keepAlive }), {
        signal: run?.signal,
        graceMs: MODEL_GRACE_MS,
        onClose() {
          callOff?.()
          callOff = noop
        },
      })
      try {
        for (;;) {
          waitingSince = clock.now()
          callOff ??= clock.after(ms, check)
          const next = await reply.next()
          waitingSince = undefined
          if (next.done) return
          yield expired && next.value.type === 'ABORT' ? timedOut(next.value, expired, 'idleTimeout', true) : next.value
        }
      } finally {
        await reply.return()
      }
    })
}

/** Caps the whole time of a model call or a run. At the deadline it is cancelled, and ends with a `timeout` ERROR. */
export function deadline(ms: number, { clock = systemClock }: { clock?: Clock } = {}): Layer {
  assertPositive(ms, 'deadline: ms')

  return (inner) =>
    async function* (input, run) {
      let expired: string | undefined
      let isRepeatable = true
      const callOff = clock.after(ms, () => {
        if (run?.signal?.aborted) return
        reply.cancel(new DOMException((expired = `The deadline of ${ms} ms passed`), 'TimeoutError'))
      })
      const reply = supervise((signal) => inner(input, { ...run, signal }), { signal: run?.signal, onClose: callOff })
      for await (const frame of reply) {
        if (frame.type === 'STEP') isRepeatable = false
        else if (frame.type === 'END' || frame.type === 'ERROR') callOff()
        yield expired && frame.type === 'ABORT' ? timedOut(frame, expired, 'deadline', isRepeatable) : frame
      }
    }
}

function timedOut({ content }: Frame<'ABORT'>, message: string, source: string, retryable: boolean): Frame {
  const { usage, error: cause } = content
  return error({ message, source, kind: 'timeout', retryable, ...(usage && { usage }), ...(cause && { cause }) })
}
