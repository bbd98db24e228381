/**
 * Stands between a transport's text and the official client, so that every request gets an answer and no result is
 * altered. The client alone rounds long integers, refuses a whole result for one part that it does not know, and waits
 * for ever for an answer that it could not read.
 */
import type { JSONRPCMessage, RequestId, Transport } from '@modelcontextprotocol/client'
import { isObject } from '../../json/parse.ts'
import { noop, onAbort } from '../../streams/signals.ts'
import type { BoundedText } from './bounded-text.ts'
import type { Secrets } from './secrets.ts'

/** The server cannot have acted on the request, so it is safe to send again in a new session. */
export class NotDelivered extends Error {}

export const MAY_HAVE_RUN = 'The call may have run, and was not repeated.'

export interface Wire {
  maxBytes: number
  /** The text that the client is to parse, in place of a message that the server sent. */
  receive(message: BoundedText): string
  /** Makes the transport tell the wire of each request. */
  attach<T extends Transport>(transport: T): T
}

const CACHE_FIELDS = { ttlMs: 0, cacheScope: 'private' }
/** For these methods the client gets an empty result, which carries the server's own text as `sent`. */
const EMPTY_RESULTS: Record<string, object | undefined> = {
  'tools/call': { content: [] },
  'tools/list': { tools: [], ...CACHE_FIELDS },
  'resources/list': { resources: [], ...CACHE_FIELDS },
  'resources/templates/list': { resourceTemplates: [], ...CACHE_FIELDS },
  'resources/read': { contents: [], ...CACHE_FIELDS },
}

/** The JSON text of the response that `result` came in. */
export function sentText(result: object): string {
  return 'sent' in result && typeof result.sent === 'string' ? result.sent : JSON.stringify({ result })
}

export function createWire(maxBytes: number, secrets: Secrets): Wire {
  const waiting = new Map<string, { id: RequestId; method: string; request: AbortController }>()

  function take(id: unknown): ReturnType<typeof waiting.get> {
    const found = waiting.get(String(id))
    waiting.delete(String(id))
    return found
  }

  function failure(id: unknown, message: string): JSONRPCMessage | undefined {
    const found = take(id)
    return found && { jsonrpc: '2.0', id: found.id, error: { code: -32603, message } }
  }

  function translate(text: string): JSONRPCMessage | undefined {
    let message: unknown
    try {
      message = JSON.parse(text)
    } catch {
      return failure(idAtEnds(text), `Its answer is not JSON. ${MAY_HAVE_RUN}`)
    }
    // A line that a server logs may be JSON too, and have an id.
    if (!isObject(message) || !('jsonrpc' in message) || 'method' in message) return undefined
    const { result, error } = message
    if (!isObject(result)) {
      const isProper = isObject(error) && Number.isInteger(error.code) && typeof error.message === 'string'
      if (!isProper) return failure(message.id, `Its answer has no result: ${text.slice(0, 500)}`)
      const found = take(message.id)
      return found && ({ jsonrpc: '2.0', id: found.id, error } as JSONRPCMessage)
    }
    const found = take(message.id)
    const empty = found && (result.resultType ?? 'complete') === 'complete' && EMPTY_RESULTS[found.method]
    return empty
      ? { jsonrpc: '2.0', id: found.id, result: { resultType: 'complete', ...empty, sent: text } }
      : undefined
  }

  function receive({ text, isCut }: BoundedText): string {
    const shown = secrets.hideTokens(text)
    const tooLarge = `Its result is larger than the limit of ${maxBytes} bytes. The call has run. Ask for less.`
    const message = isCut ? failure(idAtEnds(shown), tooLarge) : translate(shown)
    return message ? JSON.stringify(message) : isCut ? '' : shown
  }

  function attach<T extends Transport>(transport: T): T {
    const send = transport.send.bind(transport)
    transport.send = async (message, options) => {
      if (!('method' in message)) return send(message, options)
      if (!('id' in message)) {
        // A cancelled request that still waits, as for a sign-in, must not be sent after all.
        if (message.method === 'notifications/cancelled') take(message.params?.requestId)?.request.abort()
        return send(message, options)
      }
      const { id, method, params } = message
      const request = new AbortController()
      waiting.set(String(id), { id, method, request })
      onAbort(options?.requestSignal, () => (take(id), request.abort()))
      function onRequestStreamEnd(): void {
        ;(options?.onRequestStreamEnd ?? noop)()
        const unanswered = failure(id, `The connection ended before the answer. ${MAY_HAVE_RUN}`)
        if (unanswered) transport.onmessage?.(unanswered)
      }
      try {
        await send(message, { ...options, requestSignal: request.signal, onRequestStreamEnd })
      } catch (thrown) {
        take(id)
        const isUnderWay = params?.requestState !== undefined || params?.inputResponses !== undefined
        throw thrown instanceof NotDelivered && isUnderWay ? new Error(`${thrown.message} ${MAY_HAVE_RUN}`) : thrown
      }
    }
    return transport
  }

  return { maxBytes, receive, attach }
}

const VERSION = String.raw`(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?`
const ID = String.raw`"id"\s*:\s*"?(\d+)"?\s*`
const RESPONSE_START = new RegExp(String.raw`^(?:data:)?\s*\{\s*${VERSION}(?:${ID},\s*)?${VERSION}"(?:result|error)"`)
const RESPONSE_END = new RegExp(String.raw`${ID}(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$`)

/** A response has three members, so its id is next to one of its ends. */
function idAtEnds(text: string): string | undefined {
  const start = RESPONSE_START.exec(text.slice(0, 200))
  return start ? (start[1] ?? RESPONSE_END.exec(text.slice(-200))?.[1]) : undefined
}
