/** A server on streamable HTTP: the official transport, with every body passed through the wire. */
import type { FetchLike, Transport } from '@modelcontextprotocol/client'
import { createParser } from 'eventsource-parser'
import { noop, waitAtMost } from '../../streams/signals.ts'
import { boundedLines, readBounded } from './bounded-text.ts'
import type { HttpEndpoint } from './endpoint.ts'
import { unquoteLongIntegers } from './long-integers.ts'
import type { Sdk } from './sdk.ts'
import { LEAVE_MS } from './stdio.ts'
import { NotDelivered, type Wire } from './wire.ts'

/**
 * In 2025-11-25 a server may put its question on the stream that the client opens with GET, and drops it if that is not
 * open yet. So calls wait for the stream, but at most `streamWaitMs`, since some servers send no headers until an event.
 */
export function httpTransport(
  sdk: Sdk,
  { url, headers }: HttpEndpoint,
  wire: Wire,
  send: FetchLike,
  streamWaitMs: number,
): Transport {
  let streamOpened: Promise<unknown> | undefined

  async function throughWire(address: string | URL, init: RequestInit = {}): Promise<Response> {
    const body = typeof init.body === 'string' ? unquoteLongIntegers(init.body) : undefined
    const responding = send(address, { ...init, body })
    if (init.method === 'GET') streamOpened ??= waitAtMost(responding, streamWaitMs).catch(noop)
    const response = await responding
    if (!response.body || (!response.ok && response.status < 400)) return response
    if (response.ok && /^text\/event-stream/i.test(response.headers.get('content-type') ?? '')) {
      return new Response(events(response.body, wire), response)
    }
    const whole = await readBounded(response.body, wire.maxBytes)
    const hasSession = new Headers(init.headers).has('mcp-session-id')
    if (hasSession && isSessionLost(response.status, whole.text)) throw new NotDelivered('Its session has expired.')
    return new Response(wire.receive(whole), response)
  }

  const transport = new sdk.StreamableHTTPClientTransport(url, { requestInit: { headers }, fetch: throughWire })
  const post = transport.send.bind(transport)
  transport.send = async (message, options) => {
    if ('method' in message && message.method === 'tools/call') await streamOpened
    return post(message, options)
  }
  const closeStreams = transport.close.bind(transport)
  let closing: Promise<void> | undefined
  // The client also closes a transport by itself, on a failure. Either way there is one closing to wait for.
  transport.close = () =>
    (closing ??= waitAtMost(transport.terminateSession(), LEAVE_MS).catch(noop).then(closeStreams))
  return wire.attach(transport)
}

/** The protocol has 404 for this. Servers made from the official examples answer 400. */
function isSessionLost(status: number, body: string): boolean {
  return status === 404 || (status === 400 && /\bsession\b|not initialized/i.test(body))
}

/** The same events, each with the data that the wire gives for it. */
function events(body: AsyncIterable<Uint8Array>, wire: Wire): AsyncIterable<Uint8Array> {
  const ready: string[] = []
  let refusal: string | undefined
  const parser = createParser({
    maxBufferSize: 2 * wire.maxBytes,
    onRetry: (ms) => ready.push(`retry: ${ms}\n\n`),
    onEvent({ id, event = 'message', data }) {
      const lines = (refusal ?? wire.receive({ text: data, isCut: data.length > wire.maxBytes })).split('\n')
      ready.push(`${id === undefined ? '' : `id: ${id}\n`}event: ${event}\ndata: ${lines.join('\ndata: ')}\n\n`)
      refusal = undefined
    },
  })
  return (async function* () {
    for await (const line of boundedLines(body, wire.maxBytes)) {
      if (line.isCut) refusal = wire.receive(line)
      parser.feed(line.isCut ? 'data:\n' : `${line.text}\n`)
      for (const each of ready.splice(0)) yield Buffer.from(each)
    }
  })()
}
