import { assertPositive } from '../core/checks.ts'
import { supervise } from '../core/supervise.ts'
import type { Layer } from '../core/types.ts'
import { error } from '../frames/factories.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { isFinal } from './shared.ts'

/** Caps the whole time of a model call or a run. At the deadline it is cancelled, and ends with a `timeout` ERROR. */
export function deadline(ms: number, { clock = systemClock }: { clock?: Clock } = {}): Layer {
  assertPositive(ms, 'deadline: ms')
  const message = `The deadline of ${ms} ms passed`

  return (inner) =>
    async function* (input, run) {
      let isExpired = false
      let retryable = true
      let retries = 0
      const callOff = clock.after(ms, () => {
        isExpired = !run?.signal?.aborted
        if (isExpired) reply.cancel(new DOMException(message, 'TimeoutError'))
      })
      const reply = supervise((signal) => inner(input, { ...run, signal }), { signal: run?.signal, onClose: callOff })
      for await (const frame of reply) {
        if (isFinal(frame)) [retryable, retries] = [false, 0]
        else if (frame.type === 'RESET' && frame.content.reason === 'retry') retries++
        else if (frame.type === 'END' || frame.type === 'ERROR') callOff()
        if (!isExpired || frame.type !== 'ABORT') {
          yield frame
          continue
        }
        const { usage, error: cause } = frame.content
        // With the count of a retry inside it, no retry outside it starts that one again.
        const known = {
          ...(retries > 0 && { attempts: retries + 1 }),
          ...(usage && { usage }),
          ...(cause && { cause }),
        }
        yield error({ message, source: 'deadline', kind: 'timeout', retryable, ...known })
      }
    }
}
