import type { RequestListener } from 'node:http'
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib'
import { collect, text } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { openaiChat } from 'it-harness/openai'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { ask, build, saying, serve } from './wire.ts'

const test = suite('transport')
const DISPATCHER = Symbol.for('undici.globalDispatcher.1')
const globals = globalThis as any

async function answerFrom(listener: RequestListener) {
  const { baseURL, close } = await serve(listener)
  return collect(ask(build('chat', { baseURL }))).finally(close)
}

test('reads a reply that is compressed unasked', async () => {
  for (const [encoding, compress] of Object.entries({ gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync })) {
    const { text } = await answerFrom((_, response) =>
      response.writeHead(200, { 'content-encoding': encoding }).end(compress(saying('chat', encoding))),
    )
    assert.is(text, encoding)
  }
})

test('follows a redirect, and keeps the key from another origin', async () => {
  const other = await serve(({ headers }, response) => response.end(saying('chat', `${headers.authorization}`)))
  const { text } = await answerFrom((_, response) => response.writeHead(307, { location: other.baseURL }).end())
  other.close()
  assert.is(text, 'undefined')
})

test('a socket that drops before or in the body is a network error', async () => {
  const early = await answerFrom((_, response) => response.destroy())
  const late = await answerFrom((_, response) => response.write(': ping\n\n', () => response.destroy()))
  assert.equal([early.error?.kind, late.error?.kind], ['network', 'network'])
})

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
