/** The server as a handler in someone else's Node server, such as Express or Fastify. */
import type { IncomingMessage, ServerResponse } from 'node:http'
import { getRequestListener } from '@hono/node-server'
import { dropWhenStalled, STALL_MS } from './listen.ts'

/** `body` is what a framework's parser made of the request's body. Express's `request.body` is found without it. */
export type NodeHandler = (request: IncomingMessage, response: ServerResponse, body?: unknown) => Promise<void>

type MountedRequest = IncomingMessage & { body?: unknown; rawBody?: Buffer; originalUrl?: string }

/**
 * A web handler, such as a `chatHandler`, for Node's request and response. It sees the whole path, wherever it is mounted.
 *
 * @example
 * app.use('/api/chat', toNodeHandler(handler))
 */
export function toNodeHandler(fetch: (request: Request) => Promise<Response>): NodeHandler {
  return nodeHandler(fetch, () => true)
}

/** `isWhole` says whether the routes expect this URL with the path that Express mounted them at. */
export function nodeHandler(
  fetch: (request: Request) => Promise<Response>,
  isWhole: (url: string) => boolean,
): NodeHandler {
  const handle = getRequestListener((request) => fetch(request), { overrideGlobalObjects: false })
  return (request: MountedRequest, response, given) => {
    // Express passes `next` in this place, and takes the path that it mounts a handler at off the URL.
    const body = typeof given === 'function' || given === undefined ? request.body : given
    if (request.originalUrl && isWhole(request.originalUrl)) request.url = request.originalUrl
    // Hono's adapter reads `rawBody` in place of a stream that a parser has used up.
    if (request.readableEnded && !Buffer.isBuffer(request.rawBody)) request.rawBody = toBytes(body)
    dropWhenStalled(response, STALL_MS)
    // A client that left while the app's middleware ran has had its `close` event, so nothing would cancel its run.
    return response.destroyed ? Promise.resolve() : handle(request, response)
  }
}

function toBytes(body: unknown): Buffer {
  return Buffer.isBuffer(body) ? body : Buffer.from(typeof body === 'string' ? body : (JSON.stringify(body) ?? ''))
}
