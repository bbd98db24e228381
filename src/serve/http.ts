/** One HTTP request as one run. */
import { requestFrames } from '../core/request.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Stage } from '../core/types.ts'
import { error } from '../frames/factories.ts'
import type { Frames } from '../frames/types.ts'
import { DONE } from '../streams/abortable.ts'
import { noop, onAbort } from '../streams/signals.ts'
import { STOPPED } from './errors.ts'
import type { HttpCall } from './protocols/protocol.ts'
import { failureOf } from './views.ts'

/**
 * Any of the signals cancels the run, and so does closing its frames: it then settles with no reader.
 * `onClose` is called when it has.
 */
export function runCall(agent: Stage, { request }: HttpCall, signals: AbortSignal[], onClose: () => void): Frames {
  let listeners = [noop]
  const run = superviseRun((own) => agent(requestFrames(request), own), undefined, {
    catchErrors: true,
    onClose() {
      listeners.forEach((stopListening) => stopListening())
      onClose()
    },
  })
  if (signals.some(({ aborted }) => aborted)) run.abort()
  else listeners = signals.map((signal) => onAbort(signal, () => run.cancel('The connection was closed')))

  return {
    [Symbol.asyncIterator]: () => ({
      async next() {
        const next = await run.next()
        // A client that is still reading did not ask for the stop, so to it the stop is a failure.
        const isStop = !next.done && next.value.type === 'ABORT' && !failureOf(next.value)
        return isStop ? { value: error(STOPPED) } : next
      },
      async return() {
        run.cancel('The client left')
        return DONE
      },
    }),
  }
}
