import { createAccess, isLoopback } from './access.ts'
import { listen, STALL_MS, type Listener } from './listen.ts'
import { nodeHandler, type NodeHandler } from './mount.ts'
import { settleOptions, type ServerOptions } from './options.ts'
import { createRoutes } from './routes.ts'
import { createSlots, endsWithin } from './slots.ts'

export interface ListenOptions {
  /** 127.0.0.1 by default. Any other than a loopback address needs `apiKeys`. */
  host?: string
  /** 8080 by default; 0 takes a free one. */
  port?: number
}

export interface Server {
  /** Answers every route but the WebSocket's. It never rejects. */
  fetch: (request: Request) => Promise<Response>
  /** `fetch` for Node's request and response: `app.use('/ai', server.handle)` mounts it in Express. */
  handle: NodeHandler
  /** `url` ends with any `basePath`. It is the base URL for Anthropic's SDK, and `${url}/v1` is that for OpenAI's. */
  listen(options?: ListenOptions): Promise<{ url: string; port: number }>
  /** Refuses new runs, lets the others finish for `graceMs` (30 seconds by default), and then cancels them. */
  close(options?: { graceMs?: number }): Promise<void>
  /** The runs in progress and the open WebSockets. */
  readonly activeRuns: number
}

/** How long cancelled runs have to settle and tell their clients. */
const FAREWELL_MS = 1000

/**
 * Serves agents to OpenAI and Anthropic clients, to web front ends, and as frames over a WebSocket.
 *
 * @example
 * const server = createServer({ agents: { support: agent({ model }) }, apiKeys: [process.env.SERVER_KEY!] })
 * const { url } = await server.listen({ port: 8080 })
 */
export function createServer(given: ServerOptions): Server {
  const options = settleOptions(given)
  const access = createAccess(options.apiKeys, options.allowedOrigins)
  const slots = createSlots(options.maxConcurrentRuns, options.maxRunsPerKey)
  const routes = createRoutes(options, access, slots)
  const listeners: Promise<Listener | undefined>[] = []
  let drained: Promise<unknown> | undefined
  const fetch = async (request: Request): Promise<Response> => routes.fetch(request, {})

  return {
    fetch,
    handle: nodeHandler(fetch, (url) => options.basePath !== '' && url.startsWith(`${options.basePath}/`)),

    async listen({ host = '127.0.0.1', port = 8080 } = {}) {
      if (drained) throw new Error('This server has been closed')
      if (!access.hasKeys && !isLoopback(host)) {
        throw new Error(`Refusing to listen on "${host}" without apiKeys: anyone who can reach it could use the agents`)
      }
      const starting = listen({
        host,
        port,
        maxMessageBytes: options.maxBodyBytes,
        stallMs: STALL_MS,
        fetch: (request, connection) => routes.fetch(request, { connection }),
      })
      listeners.push(starting.catch(() => undefined))
      const listener = await starting
      return { url: listener.url + options.basePath, port: listener.port }
    },

    async close({ graceMs = 30_000 } = {}) {
      drained ??= Promise.all([slots.drain(), ...listeners.map(async (listener) => (await listener)?.close())])
      if (await endsWithin(drained, graceMs)) return
      slots.stop()
      if (await endsWithin(drained, FAREWELL_MS)) return
      for (const listener of await Promise.all(listeners)) listener?.destroy()
      await drained
    },

    get activeRuns() {
      return slots.taken
    },
  }
}
