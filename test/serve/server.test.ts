import { once } from 'node:events'
import { request, type IncomingMessage } from 'node:http'
import { connect } from 'node:net'
import { collect, fromDuplex, text } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { createServer, remote } from 'it-harness/serve'
import { scripted } from 'it-harness/testing'
import OpenAI from 'openai'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import {
  chatInit,
  closeServers,
  endless,
  failure,
  gated,
  greeting,
  hello,
  KEY,
  MODEL_PATHS,
  serve,
  sseData,
  until,
} from './support.ts'

const test = suite('server')
test.afterEach(closeServers)

const ok = scripted(() => 'ok')
const direct = (body: object, init?: RequestInit, path = '/v1/chat/completions') =>
  new Request(`http://any.example${path}`, chatInit(body, init))

/** For the headers that fetch will not send. */
async function rawStatus(url: string, headers: Record<string, string>) {
  const sent = request(`${url}/v1/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
  })
  const [response] = (await once(sent.end(JSON.stringify({ model: 'bot', messages: hello })), 'response')) as [
    IncomingMessage,
  ]
  return response.resume().statusCode
}

test('mistakes in configuration throw where the server is made', () => {
  const agents = { ok }
  assert.throws(() => createServer({ agents: {} }), /at least one/)
  assert.throws(() => createServer({ agents: { bot: {} as never } }), /the agent bot/)
  for (const apiKeys of ['key', [''], [undefined], ['key\n']]) {
    assert.throws(() => createServer({ agents, apiKeys: apiKeys as never }), /apiKeys/)
  }
  assert.throws(() => createServer({ agents, allowedOrigins: ['https://app.example/'] }), /not an origin/)
  assert.throws(() => createServer({ agents, apiKey: 'key' } as never), /no option apiKey/)
  assert.throws(() => createServer({ agents, maxConcurrentRuns: 0 }), /maxConcurrentRuns/)
})

test('takes a key in either header, and tells the agent whose it is', async () => {
  const model = scripted(() => 'ok')
  const { fetch } = createServer({ agents: { bot: model }, apiKeys: { web: 'one', batch: 'two' } })
  const status = async (headers: Record<string, string>) => (await fetch(direct({}, { headers }))).status
  assert.equal([await status({ authorization: 'bearer one' }), await status({ 'x-api-key': 'two' })], [200, 200])
  assert.equal(
    model.requests.map(({ params }) => params.client),
    ['web', 'batch'],
  )
  for (const authorization of ['', 'Bearer', 'Bearer on', 'Bearer one1', 'one'])
    assert.is(await status({ authorization }), 401)
  assert.is((await failure(fetch(new Request('http://any.example/v1/models')))).code, 'invalid_api_key')
})

test('without keys it stays on loopback, and answers no web page but those allowed', async () => {
  const { server, url, post } = await serve(ok, { apiKeys: [], allowedOrigins: ['http://localhost:3000'] })
  assert.match(url, 'http://127.0.0.1:')
  for (const host of ['0.0.0.0', '::', '']) {
    assert.match(await server.listen({ host, port: 0 }).then(String, String), /without apiKeys/)
  }
  assert.is(await rawStatus(url, {}), 200)
  assert.is(await rawStatus(url, { origin: 'https://other.example' }), 403)
  assert.is(await rawStatus(url, { host: 'other.example' }), 403)
  assert.is(await rawStatus(url, { 'content-type': 'text/plain' }), 415)
  const origin = 'http://localhost:3000'
  for (const init of [{ method: 'OPTIONS', body: null }, {}]) {
    const response = await post({}, { ...init, headers: { origin, 'content-type': 'application/json' } })
    assert.equal([response.ok, response.headers.get('access-control-allow-origin')], [true, origin])
  }
})

test('without keys, the openai client drives fetch under any host name', async () => {
  const server = createServer({ agents: { bot: ok } })
  const fetch = (url: string | URL | Request, init?: RequestInit) => server.fetch(new Request(url, init))
  const ask = (baseURL: string) =>
    new OpenAI({ baseURL, apiKey: 'unused', fetch }).chat.completions.create({ model: 'bot', messages: hello })
  assert.is((await ask('https://any.example/v1')).choices[0]!.message.content, 'ok')
  assert.match(await ask('https://any.example').catch(String), 'under /v1')
})

test('an offer to upgrade to HTTP/2 is an ordinary request, and the global Response stays', async () => {
  const before = Response
  const { url } = await serve(ok)
  assert.is(await rawStatus(url, { 'x-api-key': KEY, connection: 'Upgrade', upgrade: 'h2c' }), 200)
  assert.is(Response, before)
})

test('/health needs no key, and fails once the server is closing', async () => {
  const { server } = await serve(ok)
  const status = async () => (await server.fetch(new Request('http://any.example/health'))).status
  assert.is(await status(), 200)
  await server.close()
  assert.is(await status(), 503)
})

test('every route moves under basePath', async () => {
  const { url, port, openai, anthropic } = await serve(ok, { basePath: '/api/ai/' })
  assert.is(url, `http://127.0.0.1:${port}/api/ai`)
  assert.is((await fetch(`${url}/health`)).status, 200)
  assert.is((await openai.responses.create({ model: 'bot', input: 'Hi' })).output_text, 'ok')
  assert.is((await anthropic.models.retrieve('bot')).display_name, 'bot')
  assert.is((await collect(fromDuplex(() => remote({ url, apiKey: KEY, model: 'bot' }))([text('Hi')]))).text, 'ok')
  assert.match((await failure(fetch(new URL('/v1/chat/completions', url), chatInit({})))).message, 'under /api/ai/v1')
  assert.throws(() => createServer({ agents: { ok }, basePath: 'api' }), /basePath/)
})

test('a port in use rejects, and the server still closes', async () => {
  const { server, port } = await serve(ok)
  assert.match(await server.listen({ port }).then(String, String), /EADDRINUSE/)
  await server.close()
})

test('a body past the limit gets 413, whether or not it says its length', async () => {
  const { post, server } = await serve(ok, { maxBodyBytes: 1000 })
  assert.is((await failure(post({ padding: 'x'.repeat(1000) }))).status, 413)
  const unending = () => new ReadableStream({ start: (controller) => controller.enqueue(new Uint8Array(2000)) })
  const leave = new AbortController()
  assert.is((await failure(post({}, { body: unending(), duplex: 'half', signal: leave.signal }))).status, 413)
  leave.abort()
  assert.is((await server.fetch(direct({}, { body: unending(), duplex: 'half' }))).status, 413)
  assert.is((await post({})).status, 200)
})

test('a run past the limit gets 429 until a place is free', async () => {
  const gate = gated()
  const { post } = await serve(gate.model, { maxConcurrentRuns: 1 })
  const first = await post({ stream: true })
  const second = await post({})
  assert.equal([second.status, second.headers.get('retry-after')], [429, '1'])
  gate.release()
  await first.text()
  assert.is((await post({})).status, 200)
})

test('a client that reads nothing holds the model back', async () => {
  const source = endless('x'.repeat(100_000))
  const { server, post } = await serve(source.model)
  const reader = (await server.fetch(direct({ stream: true }))).body!.getReader()
  for (let count = 0; count < 5; count++) await reader.read()
  await new Promise(setImmediate)
  assert.ok(source.pulled <= 5, `${source.pulled} pieces for 5 reads`)
  await reader.cancel()

  const response = await post({ stream: true })
  for (let before = -1; before !== source.pulled;) {
    before = source.pulled
    await new Promise((resolve) => setTimeout(resolve, 50))
  }
  assert.ok(source.pulled < 500, 'No more than the sockets hold')
  await response.body!.cancel()
  await until(() => source.closed === 2 && server.activeRuns === 0)
})

for (const path of [...MODEL_PATHS, '/v1/agents/bot/ui', '/v1/agents/bot/ag-ui']) {
  test(`leaving ${path} cancels the run, at any point`, async () => {
    const gate = gated()
    const { server, post } = await serve(gate.model)
    for (const stream of [true, false]) {
      const leave = new AbortController()
      const { started } = gate
      post({ stream, ...greeting }, { path, signal: leave.signal }).catch(() => {})
      await until(() => gate.started > started)
      leave.abort()
      await until(() => gate.cancelled === gate.started && server.activeRuns === 0)
    }
    await (await server.fetch(direct({ stream: true, ...greeting }, {}, path))).body!.cancel()
    await (await server.fetch(direct(greeting, { signal: AbortSignal.abort() }, path))).text()
    await until(() => server.activeRuns === 0)
    assert.is(gate.cancelled, gate.started)
  })
}

test('over a real adapter, a disconnect closes the connection to the provider', async () => {
  const provider = mockProvider({ text: 'one ', hang: true })
  const { openai } = await serve(anthropic({ model: 'm', apiKey: 'k', fetch: provider.fetch }))
  const messages = [{ role: 'system' as const, content: 'Be brief.' }, ...hello]
  for await (const chunk of await openai.chat.completions.create({ model: 'bot', messages, stream: true })) {
    assert.is(provider.openConnections, 1)
    if (chunk.choices[0]!.delta.content) break
  }
  await until(() => provider.openConnections === 0)
  assert.match(JSON.stringify(provider.requests[0]!.body), 'Be brief.')
})

test('pipelined requests are answered in turn, and leave nothing when their client goes', async () => {
  const gate = gated()
  const { server, port } = await serve(gate.model)
  const body = JSON.stringify({ model: 'bot', messages: hello, stream: true })
  const head = [
    'POST /v1/chat/completions HTTP/1.1',
    'host: localhost',
    `x-api-key: ${KEY}`,
    `content-length: ${body.length}`,
  ]
  const sendTwo = () => {
    const socket = connect(port, '127.0.0.1')
    socket.write(`${head.join('\r\n')}\r\n\r\n${body}`.repeat(2))
    return socket
  }
  const leaving = sendTwo()
  await once(leaving, 'data')
  leaving.destroy()
  await until(() => server.activeRuns === 0)

  gate.release()
  let received = ''
  for await (const data of sendTwo()) if ((received += String(data)).split('[DONE]').length === 3) break
  assert.equal([gate.started, gate.cancelled], [3, 1])
})

test('closing refuses new runs, lets others finish, and waits for no idle connection', async () => {
  const gate = gated()
  const { server, post, port } = await serve(gate.model)
  const idle = connect(port, '127.0.0.1')
  await once(idle, 'connect')
  const running = await post({ stream: true })
  const closed = server.close({ graceMs: Infinity })
  assert.is((await failure(server.fetch(direct({})))).status, 503)
  gate.release()
  assert.match(await running.text(), /two.*"stop"/s)
  await closed
  assert.is(gate.cancelled, 0)
})

test('after the grace period runs are cancelled, and their clients get an error', async () => {
  const gate = gated()
  const { server, post } = await serve(gate.model)
  const [streamed, plain] = [await post({ stream: true }), post({})]
  await until(() => gate.started === 2)
  await server.close({ graceMs: 0 })
  assert.is((await sseData(streamed)).at(-2).error.code, 'stopped')
  assert.equal([(await plain).status, gate.cancelled, server.activeRuns], [503, 2, 0])
})

test.run()
