import { once } from 'node:events'
import { statSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { describeError } from '../frames/errors.ts'
import { toPricing } from '../observe/prices.ts'
import { toPath } from '../storage/line-files.ts'
import type { InspectOptions } from './inspect.ts'
import { renderPage } from './page/page.ts'
import { readView } from './read-view.ts'

export interface WatchOptions extends InspectOptions {
  /** A free one by default. */
  port?: number
}

export interface TraceWatcher {
  /** The page. Its path is a secret, so other users of the machine and other sites cannot read the trace. */
  url: string
  close(): Promise<void>
}

const HEADERS = { 'cache-control': 'no-store', 'referrer-policy': 'no-referrer', 'x-content-type-options': 'nosniff' }

/** Serves the inspector on loopback. The page follows the file as it grows or is replaced, and waits for a missing one. */
export async function watchTrace(file: string | URL, { prices, port = 0 }: WatchOptions = {}): Promise<TraceWatcher> {
  const path = toPath(file, 'watchTrace')
  const pricing = prices && toPricing(prices)
  const home = `/${crypto.randomUUID()}/`
  const page = renderPage(undefined)

  function news(known: string | undefined): { status: number; etag?: string; body?: string } {
    let etag: string | undefined
    try {
      const stats = statSync(path, { throwIfNoEntry: false })
      etag = `"${stats?.ino}-${stats?.size}-${stats?.mtimeMs}"`
      if (etag === known) return { status: 304, etag }
      return { status: 200, etag, body: JSON.stringify({ view: readView(path, pricing) }) }
    } catch (thrown) {
      return { status: 200, etag, body: JSON.stringify({ problem: describeError(thrown) }) }
    }
  }

  const server = createServer(({ url, headers }, response) => {
    if (url === home) response.writeHead(200, { ...HEADERS, 'content-type': 'text/html; charset=utf-8' }).end(page)
    else if (url === `${home}view`) {
      const { status, etag, body } = news(headers['if-none-match'])
      response.writeHead(status, { ...HEADERS, 'content-type': 'application/json', ...(etag && { etag }) }).end(body)
    } else response.writeHead(404, HEADERS).end()
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${home}`,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  }
}
