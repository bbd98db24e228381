import { assertCalled, assertPositive } from '../core/checks.ts'
import { passingThrough, passUntil } from '../core/pass-through.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Layer } from '../core/types.ts'
import { countDown, listenForWaits } from '../core/waits.ts'
import { error } from '../frames/factories.ts'
import type { Frame } from '../frames/types.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { isFinal } from './shared.ts'

export interface DeadlineOptions {
  /** The clock stands still while the run waits for an approval or in a limiter's queue. False by default. */
  pauses?: boolean
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

/**
 * Caps the whole time of a model call or a run. At the deadline it is cancelled, and ends with a `timeout` ERROR,
 * which says what the run was waiting for.
 */
export function deadline(ms: number, { pauses = false, clock = systemClock }: DeadlineOptions = {}): Layer {
  assertCalled(ms, 'deadline')
  assertPositive(ms, 'deadline: ms')

  return (inner) =>
    passingThrough(async function* (input, run) {
      let message: string | undefined
      let retryable = true
      let retries = 0
      const { onWait, callOff } = countDown(ms, { pauses, clock }, (during) => {
        if (run?.signal?.aborted) return
        message = `The deadline of ${ms} ms passed${during}`
        reply.cancel(new DOMException(message, 'TimeoutError'))
      })
      const reply = superviseRun((own) => inner(input, own), listenForWaits(run, onWait), { onClose: callOff })
      const rest = passUntil(reply, (frame) => {
        if (isFinal(frame)) [retryable, retries] = [false, 0]
        else if (frame.type === 'RESET' && frame.content.reason === 'retry') retries++
        else if (frame.type === 'END' || frame.type === 'ERROR') callOff()
        return message !== undefined && frame.type === 'ABORT'
      })
      for (let frame; (frame = yield rest);) {
        const { usage, error: cause } = (frame as Frame<'ABORT'>).content
        // With the count of a retry inside it, no retry outside it starts that one again.
        const known = {
          ...(retries > 0 && { attempts: retries + 1 }),
          ...(usage && { usage }),
          ...(cause && { cause }),
        }
        yield error({ message: message!, source: 'deadline', kind: 'timeout', retryable, ...known })
      }
    })
}
