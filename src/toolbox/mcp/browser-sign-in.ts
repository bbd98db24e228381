import { once } from 'node:events'
import { createServer } from 'node:http'
import { assertFunction } from '../../core/checks.ts'
import { noop, raceSignal } from '../../streams/signals.ts'
import type { SignIn } from './oauth.ts'

export interface BrowserSignInOptions {
  /** Shows the address to the user, or opens it in a browser. */
  open(url: URL, server: string): unknown
  /** The port of `http://127.0.0.1:PORT/callback`: 41827 by default. It is fixed, since clients are registered with it. */
  port?: number
  /** How long the user has: 10 minutes by default. */
  timeoutMs?: number
}

/** Signs in on the user's own machine. It listens for the browser's return only meanwhile, for one server at a time. */
export function browserSignIn({ open, port = 41827, timeoutMs = 600_000 }: BrowserSignInOptions): SignIn {
  assertFunction(open, 'browserSignIn: open')
  const redirectUrl = `http://127.0.0.1:${port}/callback`
  let turn: Promise<unknown> = Promise.resolve()

  async function receive(url: URL, server: string, signal: AbortSignal): Promise<URL> {
    signal.throwIfAborted()
    const listener = createServer()
    let timer: NodeJS.Timeout | undefined
    try {
      await once(listener.listen(port, '127.0.0.1'), 'listening')
      const back = new Promise<URL>((resolve, reject) => {
        listener.on('request', (request, response) => {
          const address = URL.parse(request.url!, redirectUrl)
          if (address?.searchParams.get('state') !== url.searchParams.get('state')) return response.writeHead(404).end()
          response.once('close', () => resolve(address))
          return response.writeHead(200, { 'content-type': 'text/plain' }).end('You can close this page.')
        })
        timer = setTimeout(() => reject(new Error(`nobody signed in within ${timeoutMs} ms`)), timeoutMs)
        Promise.resolve(open(url, server)).catch(reject)
      })
      return await raceSignal(back, signal)
    } finally {
      clearTimeout(timer)
      await new Promise((resolve) => listener.close(resolve).closeAllConnections())
    }
  }

  return {
    redirectUrl,
    authorize(url, { server, signal }) {
      const back = turn.then(() => receive(url, server, signal))
      turn = back.catch(noop)
      return back
    },
  }
}
