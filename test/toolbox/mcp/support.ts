import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { connectMcp, type McpOptions } from 'it-harness/mcp'
import { caller } from '../../tools/support/helpers.ts'

export const REVISIONS = ['2025-11-25', '2026-07-28'] as const
export const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url))
export const node = (...args: string[]) => ({ command: process.execPath, args })
export const fixture = (mode: string, env = {}) => ({ ...node(path('fixtures/server.mjs'), mode), env })
export const says = (words: string) => ({ content: [{ type: 'text', text: words }] })
export const plain = (name: string, more = {}) => ({ name, inputSchema: { type: 'object' }, ...more })

const closers: (() => unknown)[] = []

/** For `afterEach`. */
export async function closeAll() {
  for (const close of closers.splice(0).reverse()) await close()
}

export async function connect(config: unknown, options: McpOptions = {}) {
  const warnings: string[] = []
  const mcp = await connectMcp(config as string, { onWarning: (each) => warnings.push(each), ...options })
  closers.push(mcp.close)
  return { mcp, warnings, names: mcp.tools.map(({ name }) => name), ...caller({ extensions: [mcp] }) }
}

export async function listen(handle: (request: IncomingMessage, body: string, response: ServerResponse) => unknown) {
  const server = createServer(async (request, response) => handle(request, await text(request), response))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections())
  closers.push(close)
  return { origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close }
}

export interface Exchange {
  id: number
  method: string
  params: any
  body: string
  request: IncomingMessage
  response: ServerResponse
  /** Sends a message on this request's own event stream. */
  push(message: object): void
}

/** A handler gives a result, or its JSON text, or nothing if it answers by itself. Its key is a method or a tool. */
type Handlers = Record<string, (exchange: Exchange) => unknown>

/** An MCP server on HTTP that speaks one revision. What the returned object holds may be changed as it runs. */
export async function httpServer(handlers: Handlers, { revision = REVISIONS[0] as string, streams = false } = {}) {
  const isModern = revision === REVISIONS[1]
  const state = {
    tools: Object.keys(handlers).flatMap((name) => (/\/|initialize/.test(name) ? [] : [plain(name)])) as unknown[],
    hello: { capabilities: { tools: {} } } as object,
    session: 'first',
    heard: [] as string[],
    onStream: (response: ServerResponse): unknown => response.writeHead(405).end(),
    /** Says true when it has answered. */
    gate: (_exchange: Exchange): unknown => false,
  }
  const all: Handlers = {
    [isModern ? 'server/discover' : 'initialize']: () =>
      isModern
        ? { supportedVersions: [revision], ttlMs: 0, cacheScope: 'private', ...state.hello }
        : { protocolVersion: revision, serverInfo: { name: 'test', version: '1' }, ...state.hello },
    'tools/list': () => ({ tools: state.tools }),
    ...handlers,
  }

  const { origin, close } = await listen(async (request, body, response) => {
    if (request.method === 'GET') return state.onStream(response)
    if (request.method !== 'POST') return response.writeHead(405).end()
    const { id, method = 'response', params } = JSON.parse(body)
    const session = isModern ? {} : { 'mcp-session-id': state.session }
    function write(json: string, asEvent: boolean) {
      const type = asEvent ? 'text/event-stream' : 'application/json'
      if (!response.headersSent) response.writeHead(200, { 'content-type': type, ...session })
      response.write(asEvent ? `: comment\r\ndata: ${json}\r\n\r\n` : json)
    }
    const push = (message: object) => write(JSON.stringify({ jsonrpc: '2.0', ...message }), true)
    const exchange = { id, method, params, body, request, response, push }
    if (state.gate(exchange)) return
    const given = request.headers['mcp-session-id']
    if (given && given !== state.session) return response.writeHead(404).end()
    const what = params?.name ?? method
    state.heard.push(what)
    const result = await all[what]?.(exchange)
    if (id === undefined || method === 'response') return response.writeHead(202).end()
    if (all[what] && result === undefined) return
    const json = typeof result === 'string' ? result : JSON.stringify({ resultType: 'complete', ...result! })
    const answer = all[what] ? `"result":${json}` : '"error":{"code":-32601,"message":"Unknown"}'
    write(`{${answer},"jsonrpc":"2.0","id":${JSON.stringify(id)}}`, streams || response.headersSent)
    response.end()
  })
  const count = (what: string) => state.heard.filter((each) => each === what).length
  return Object.assign(state, { url: `${origin}/mcp`, close, count })
}
