import { Readable } from 'node:stream'
import type { Dispatcher, request as Send } from 'undici'
import { explainMissingPeer } from '../core/checks.ts'

export interface UndiciFetchOptions {
  /** An undici `Agent`, `ProxyAgent` or the like. By default it is undici's global one. */
  dispatcher?: Dispatcher
}

/**
 * A `fetch` for a model's options that posts with undici's `request`, at less CPU for each call. It follows no redirect,
 * asks for no compression, and goes past whatever wraps the global `fetch`, such as a tracer. It needs `undici`.
 *
 * @example
 * anthropic({ model: 'claude-sonnet-5-6', fetch: undiciFetch() })
 */
export function undiciFetch({ dispatcher }: UndiciFetchOptions = {}): typeof fetch {
  let request: typeof Send | undefined
  return async (input, { method = 'GET', body, signal, headers: given } = {}) => {
    if (input instanceof Request || (body != null && typeof body !== 'string')) {
      throw new TypeError('undiciFetch takes a URL and a body that is a string, as the adapters send')
    }
    const sent = {
      ...Object.fromEntries(given instanceof Headers ? given : new Headers(given)),
      'accept-encoding': 'identity',
    }
    request ??= await loadRequest()
    const reply = await request(input, { method, headers: sent, body, signal, dispatcher })
    const headers = Object.entries(reply.headers).map(([name, value]): [string, string] => [name, String(value)])
    const { 'content-encoding': encoding = 'identity' } = reply.headers
    if (encoding === 'identity' && ![204, 205, 304].includes(reply.statusCode)) {
      return new Response(Readable.toWeb(reply.body) as ReadableStream<Uint8Array>, {
        status: reply.statusCode,
        headers,
      })
    }
    await reply.body.dump()
    if (encoding !== 'identity')
      throw new TypeError(`The server sent ${String(encoding)} unasked. Use the default fetch`)
    return new Response(null, { status: reply.statusCode, headers })
  }
}

async function loadRequest(): Promise<typeof Send> {
  try {
    return (await import('undici')).request
  } catch (thrown) {
    return explainMissingPeer('undiciFetch needs one more package: npm install undici')(thrown)
  }
}
