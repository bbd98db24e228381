import { getEventListeners, once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text as textOf } from 'node:stream/consumers'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import { collect, text } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { openaiChat } from 'it-harness/openai'
import { mockProvider } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { directFetch } from '../../src/adapters/direct-fetch.ts'
import { suite } from '../support/suite.ts'

const test = suite('direct fetch')
const DISPATCHER = Symbol.for('undici.globalDispatcher.1')
const globals = globalThis as any

const post = (url: string, signal?: AbortSignal) =>
  directFetch(url, { method: 'POST', headers: new Headers({ authorization: 'Bearer k' }), body: 'été', signal })
const failureOf = (work: Promise<unknown>) =>
  work.then(
    () => undefined,
    (error) => error,
  )

async function withServer(
  handle: (request: IncomingMessage, response: ServerResponse) => unknown,
  use: (url: string) => Promise<void>,
) {
  const server = createServer((request, response) => void handle(request, response)).listen(0, '127.0.0.1')
  await once(server, 'listening')
  try {
    await use(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)
  } finally {
    server.closeAllConnections()
    await once(server.close(), 'close')
  }
}

test('sends the request past fetch, and gives the status, headers and body', () =>
  withServer(
    async (request, response) => {
      const seen = [
        request.url,
        request.headers.authorization,
        request.headers['sec-fetch-mode'],
        await textOf(request),
      ]
      response.writeHead(429, { 'retry-after': '7' }).end(JSON.stringify(seen))
    },
    async (url) => {
      const { signal } = new AbortController()
      const response = await post(`${url}/v1?a=b`, signal)
      assert.equal([response.status, response.headers.get('retry-after')], [429, '7'])
      assert.equal(await response.json(), ['/v1?a=b', 'Bearer k', null, 'été'])
      assert.equal(getEventListeners(signal, 'abort'), [])
    },
  ))

test('a request straight after a reply takes the same socket', () =>
  withServer(
    (request, response) => response.end(String(request.socket.remotePort)),
    async (url) => assert.is(await (await post(url)).text(), await (await post(url)).text()),
  ))

test('a body far larger than its buffer arrives whole', () => {
  const body = Array.from({ length: 300_000 }, (_, at) => at).join()
  return withServer(
    (_, response) => response.end(body),
    async (url) => {
      const chunks = []
      for await (const chunk of (await post(url)).body!) {
        chunks.push(chunk)
        await nextTurn()
      }
      assert.ok(Buffer.concat(chunks).toString() === body)
    },
  )
})

test('reads an empty reply, one after early hints, and one that is compressed unasked', () =>
  withServer(
    ({ url }, response) => {
      if (url === '/empty') return response.writeHead(204).end()
      response.writeEarlyHints({ link: '</a>; rel=preload' })
      return response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('hello'))
    },
    async (url) => {
      assert.is((await post(`${url}/empty`)).status, 204)
      assert.is(await (await post(url)).text(), 'hello')
    },
  ))

test('follows a redirect, and keeps the key from another origin', () =>
  withServer(
    async (request, response) => response.end(`${request.headers.authorization} ${await textOf(request)}`),
    (location) =>
      withServer(
        (_, response) => response.writeHead(307, { location }).end(),
        async (url) => assert.is(await (await post(url)).text(), 'undefined été'),
      ),
  ))

test('fails as fetch does when the socket drops before or in the body', () =>
  withServer(
    ({ url }, response) => (url === '/late' ? response.write('a', () => response.destroy()) : response.destroy()),
    async (url) => {
      assert.is((await failureOf(post(url))).message, 'fetch failed')
      assert.is((await failureOf((await post(`${url}/late`)).text())).message, 'terminated')
    },
  ))

for (const when of ['before the headers', 'in the body']) {
  test(`an abort ${when} rejects with its reason and closes the socket`, () => {
    const controller = new AbortController()
    let closed: Promise<unknown>
    return withServer(
      (_, response) => {
        closed = once(response, 'close')
        if (when === 'in the body') response.write('a')
        else controller.abort(new Error('enough'))
      },
      async (url) => {
        const reading = post(url, controller.signal).then((response) => {
          controller.abort(new Error('enough'))
          return response.text()
        })
        assert.is((await failureOf(reading)).message, 'enough')
        await closed
      },
    )
  })
}

for (const adapter of [anthropic, openaiChat]) {
  test(`${adapter.name} uses a global fetch that was replaced after it was built`, async () => {
    const model = adapter({ model: 'm', apiKey: 'k', baseURL: 'http://127.0.0.1:1' })
    const original = fetch
    globals.fetch = mockProvider('Hello').fetch
    const result = await collect(model([text('Hi')])).finally(() => (globals.fetch = original))
    assert.is(result.text, 'Hello')
  })

  test(`${adapter.name} uses the global dispatcher, where proxy and TLS settings live`, async () => {
    const server = await mockProvider('Hello').listen()
    const original = (new Headers(), globals[DISPATCHER])
    const model = adapter({ model: 'm', apiKey: 'k', baseURL: server.url.replace('http:', 'https:') })
    const origins: string[] = []
    globals[DISPATCHER] = {
      dispatch(request: { origin: string }, handler: unknown) {
        origins.push(request.origin)
        return original.dispatch({ ...request, origin: request.origin.replace('https:', 'http:') }, handler)
      },
    }
    const result = await collect(model([text('Hi')])).finally(() => (globals[DISPATCHER] = original))
    await server.close()
    assert.equal([result.text, origins.length], ['Hello', 1])
  })
}

test.run()
