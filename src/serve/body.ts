import { HarnessError } from '../frames/errors.ts'
import { abortable } from '../streams/abortable.ts'
import { clientError, refuse, SHUTTING_DOWN, tooLarge } from './errors.ts'
import { parseObject, type Fields } from './fields.ts'

export const MAX_BODY_BYTES = 10 * 1024 * 1024

/** A web page can send other types anywhere, with the user's cookies, without asking first. */
export function assertJson({ headers }: Request): void {
  if (/^application\/json\b/i.test(headers.get('content-type') ?? '')) return
  refuse(415, 'invalid_request', 'The content type must be application/json.')
}

/** Stops reading as soon as the body is known to be too large. */
export async function readBody(request: Request, maxBytes: number, stopping?: AbortSignal): Promise<Fields> {
  const decoder = new TextDecoder()
  let text = ''
  let size = 0
  if (Number(request.headers.get('content-length')) > maxBytes) throw new HarnessError(tooLarge(maxBytes))
  if (request.bodyUsed) throw new TypeError("The request's body has been read already. Read request.clone() instead.")
  try {
    // Cancelling the body would close the connection before the refusal has been sent on it.
    for await (const chunk of abortable<Uint8Array>(request.body?.values({ preventCancel: true }) ?? [], stopping)) {
      if ((size += chunk.length) > maxBytes) break
      text += decoder.decode(chunk, { stream: true })
    }
  } catch {
    throw new HarnessError(clientError(400, 'invalid_request', 'The body was cut short.'))
  }
  if (size > maxBytes) throw new HarnessError(tooLarge(maxBytes))
  if (stopping?.aborted) throw new HarnessError(SHUTTING_DOWN)
  return parseObject(text + decoder.decode(), 'The body')
}
