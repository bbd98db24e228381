import { once } from 'node:events'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'

export interface MockServer {
  /** A base URL for any of its APIs. */
  url: string
  /** Drops the open connections, and stops listening. */
  close(): Promise<void>
}

/** Serves a `fetch` on a free loopback port. A body that fails breaks its connection. */
export async function listen(serve: typeof fetch): Promise<MockServer> {
  async function relay(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const left = new AbortController()
    const { signal } = left
    outgoing.on('close', () => left.abort())
    const sent = await buffer(incoming)
    const { method, headers } = incoming as { method: string; headers: Record<string, string> }
    const body = method === 'POST' ? sent : undefined
    const response = await serve(url + incoming.url, { method, headers, body, signal })
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders()
    // Each chunk reaches the socket before the next is asked for, so a reset loses nothing that came before it.
    for await (const chunk of response.body!) await new Promise((resolve) => outgoing.write(chunk, resolve))
    outgoing.end()
  }

  const { createServer } = await import('node:http')
  const server = createServer((incoming, outgoing) => void relay(incoming, outgoing).catch(() => outgoing.destroy()))
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening')
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`

  async function close(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve))
    server.closeAllConnections()
    await closed
  }

  return { url, close }
}
