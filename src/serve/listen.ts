/** The server on a port: HTTP through hono's Node adapter, and WebSockets through ws. */
import { once } from 'node:events'
import { createServer as createHttpServer, IncomingMessage, ServerResponse } from 'node:http'
import type { AddressInfo, Socket } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import { WebSocketServer, type WebSocket } from 'ws'

/** What the routes learn of the connection. A request that is given to `fetch` has none. */
export interface Connection {
  /** Present when the client asks for a WebSocket. It gives none if the handshake is malformed. */
  upgrade?(): WebSocket | undefined
}

export interface ListenerOptions {
  fetch(request: Request, connection: Connection): Response | Promise<Response>
  host: string
  port: number
  maxMessageBytes: number
  /** How long a client may read nothing of a response that is waiting for it. */
  stallMs: number
}

export interface Listener {
  url: string
  port: number
  /** Stops accepting, and resolves when the last connection has gone. */
  close(): Promise<void>
  destroy(): void
}

export const STALL_MS = 300_000

/** What a route returns after it has taken the connection over. */
export const UPGRADED: Response = RESPONSE_ALREADY_SENT

/** Node hands over any request with an Upgrade header, such as Java's offer of h2c, and drops its body. */
class WebSocketsOnly extends IncomingMessage {
  declare private asksForUpgrade: boolean
  get upgrade(): boolean {
    return this.asksForUpgrade && this.headers.upgrade?.toLowerCase() === 'websocket'
  }
  set upgrade(asks: boolean) {
    this.asksForUpgrade = asks
  }
}

/** Disconnects a client that has read nothing for `stallMs` of what is waiting for it. */
export function dropWhenStalled(response: ServerResponse, stallMs: number): void {
  response.setTimeout(stallMs, () => {
    if (response.writableLength > 0) response.destroy()
  })
}

export async function listen({ fetch, host, port, maxMessageBytes, stallMs }: ListenerOptions): Promise<Listener> {
  const sockets = new WebSocketServer({ noServer: true, maxPayload: maxMessageBytes })
  const http = createHttpServer({ IncomingMessage: WebSocketsOnly, keepAlive: true, keepAliveInitialDelay: 60_000 })
  const adapt = (connection: Connection): ReturnType<typeof getRequestListener> =>
    getRequestListener((request) => fetch(request, connection), { overrideGlobalObjects: false })
  const handle = adapt({})
  let responses = 0

  // Node's own close() leaves a connection that goes idle later, or that has not sent a request yet.
  function hangUpIfDone(): void {
    if (!http.listening && responses === 0) http.closeAllConnections()
  }

  function respond(request: IncomingMessage, response: ServerResponse): void {
    responses++
    response.once('close', () => {
      responses--
      hangUpIfDone()
    })
    dropWhenStalled(response, stallMs)
    void handle(request, response)
  }

  http.on('request', (request, response) => {
    // A pipelined request waits for its turn on the socket. Until then it would not hear of a disconnect.
    if (response.socket) respond(request, response)
    else response.once('socket', () => queueMicrotask(() => respond(request, response)))
  })

  http.on('upgrade', (request, socket, head) => {
    socket.on('error', () => socket.destroy())
    const refusal = new ServerResponse(request)
    refusal.shouldKeepAlive = false
    refusal.assignSocket(socket as Socket)
    refusal.once('finish', () => (socket as Socket).destroySoon())

    function upgrade(): WebSocket | undefined {
      let accepted: WebSocket | undefined
      refusal.detachSocket(socket as Socket)
      sockets.handleUpgrade(request, socket, head, (opened) => (accepted = opened))
      return accepted
    }
    void adapt({ upgrade })(request, refusal)
  })

  await once(http.listen({ host, port, backlog: 1024 }), 'listening')
  const bound = http.address() as AddressInfo
  return {
    url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
    port: bound.port,
    close: () =>
      new Promise((resolve) => {
        http.close(() => resolve())
        hangUpIfDone()
      }),
    destroy() {
      http.closeAllConnections()
      for (const socket of sockets.clients) socket.terminate()
    },
  }
}
