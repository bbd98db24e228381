/** One HTTP request as one run. */
import { requestFrames } from '../core/request.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Stage } from '../core/types.ts'
import { HarnessError } from '../frames/errors.ts'
import { error } from '../frames/factories.ts'
import type { Frames } from '../frames/types.ts'
import { abortable, DONE } from '../streams/abortable.ts'
import { noop, onAbort } from '../streams/signals.ts'
import { clientError, SHUTTING_DOWN, STOPPED, tooLarge } from './errors.ts'
import { parseObject, type Fields } from './fields.ts'
import type { HttpCall } from './protocols/protocol.ts'
import { failureOf } from './views.ts'

/** Stops reading as soon as the body is known to be too large. */
export async function readBody(request: Request, maxBytes: number, stopping: AbortSignal): Promise<Fields> {
  const chunks: Uint8Array[] = []
  let size = 0
  if (Number(request.headers.get('content-length')) > maxBytes) throw new HarnessError(tooLarge(maxBytes))
  try {
    // Cancelling the body would close the connection before the refusal has been sent on it.
    for await (const chunk of abortable<Uint8Array>(request.body?.values({ preventCancel: true }) ?? [], stopping)) {
      if ((size += chunk.length) > maxBytes) break
      chunks.push(chunk)
    }
  } catch {
    throw new HarnessError(clientError(400, 'invalid_request', 'The body was cut short.'))
  }
  if (size > maxBytes) throw new HarnessError(tooLarge(maxBytes))
  if (stopping.aborted) throw new HarnessError(SHUTTING_DOWN)
  return parseObject(new TextDecoder().decode(Buffer.concat(chunks)), 'The body')
}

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
