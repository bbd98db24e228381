/**
 * A POST straight to the undici dispatcher behind Node's `fetch`, and so with its sockets, proxy and TLS settings.
 * It leaves out the browser's rules and the chain of streams, which are a third of the cost of a tool round.
 */
import { setImmediate } from 'node:timers'
import { noop, onAbort } from '../streams/signals.ts'
import { createResponseBody } from './response-body.ts'

/** Where every copy of undici, Node's own included, keeps the global dispatcher. */
const DISPATCHER = Symbol.for('undici.globalDispatcher.1')

interface Dispatcher {
  dispatch(
    request: { origin: string; path: string; method: 'POST'; headers: Record<string, string>; body: string },
    handler: {
      onConnect(abort: (reason?: unknown) => void): void
      onHeaders(status: number, namesAndValues: Buffer[], resume: () => void): boolean
      /** False pauses the socket until `resume`. */
      onData(bytes: Buffer): boolean
      onComplete(): void
      onError(cause: Error): void
    },
  ): void
}

/** Stands in for `fetch` while that is Node's own. One that a mock or a tracer has replaced gets every request. */
export async function directFetch(input: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const dispatcher = (globalThis as { [DISPATCHER]?: Dispatcher })[DISPATCHER]
  const isNodes = Function.prototype.toString.call(fetch).includes('internal/deps/undici')
  const isPlainPost = typeof input === 'string' && init.method === 'POST' && typeof init.body === 'string'
  const response = dispatcher && isNodes && isPlainPost && (await post(dispatcher, new URL(input), init))
  return response || fetch(input, init)
}

/** Gives nothing for a redirect, since `fetch` knows which headers may follow one. It fails as `fetch` does. */
function post(dispatcher: Dispatcher, url: URL, init: RequestInit): Promise<Response | undefined> {
  const { signal } = init
  const given = init.headers instanceof Headers ? init.headers : new Headers(init.headers)
  const headers = { ...Object.fromEntries(given), 'accept-encoding': 'identity' }
  const request = { origin: url.origin, path: url.pathname + url.search, headers, body: init.body as string }

  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    let hangUp: (reason?: unknown) => void = noop
    let resume = noop
    const body = createResponseBody({ resume: () => resume(), hangUp: (reason) => hangUp(reason) })
    const stopListening = onAbort(signal ?? undefined, () => {
      reject(signal!.reason)
      hangUp(signal!.reason)
    })

    dispatcher.dispatch(
      { ...request, method: 'POST' },
      {
        onConnect(abort) {
          hangUp = abort
          if (signal?.aborted) abort(signal.reason)
        },
        onHeaders(status, namesAndValues, resumeSocket) {
          resume = resumeSocket
          if (status >= 300 && status < 400) {
            resolve(undefined)
            hangUp()
          } else if (status >= 200) resolve(toResponse(status, namesAndValues, body.stream))
          return true
        },
        onData: body.write,
        onComplete() {
          stopListening()
          hangUp = noop
          // undici frees the socket in an immediate that it is about to set. A request before that opens another.
          queueMicrotask(() => setImmediate(body.end))
        },
        onError(cause) {
          stopListening()
          reject(new TypeError('fetch failed', { cause }))
          body.end(signal?.aborted ? signal.reason : new TypeError('terminated', { cause }))
        },
      },
    )
  })
}

function toResponse(status: number, namesAndValues: Buffer[], body: ReadableStream<Uint8Array>): Response {
  const headers = new Headers()
  const textAt = (index: number): string => namesAndValues[index]!.toString('latin1')
  for (let index = 0; index < namesAndValues.length; index += 2) headers.append(textAt(index), textAt(index + 1))
  if (status === 204 || status === 205) return new Response(null, { status, headers })
  // Some gateways compress whatever the request asks for.
  const encoding = headers.get('content-encoding')
  const isCompressed = encoding === 'gzip' || encoding === 'deflate'
  return new Response(isCompressed ? body.pipeThrough(new DecompressionStream(encoding)) : body, { status, headers })
}
