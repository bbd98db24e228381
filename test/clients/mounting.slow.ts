/** The server inside Express and Fastify, behind their body parsers. */
import { once } from 'node:events'
import type { Server as NodeServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { chatHandler, createServer, toNodeHandler, type Server } from 'it-harness/serve'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { openPage } from '../serve/page.ts'
import { chatInit, endless, failure, gated, KEY, until } from '../serve/support.ts'
import { suite } from '../support/suite.ts'
import { clients, express, fastify } from './install.ts'

const test = suite('mounting')

const inExpress =
  (...parsers: unknown[]) =>
  (server: Server) =>
    express()
      .use('/ai', ...parsers, server.handle)
      .listen(0, '127.0.0.1')

async function inFastify(server: Server) {
  const app = fastify()
  app.all('/ai/*', (request: any, reply: any) => server.handle(request.raw, reply.hijack().raw, request.body))
  await app.listen({ port: 0, host: '127.0.0.1' })
  return app.server
}

const hosts: [string, (server: Server) => NodeServer | Promise<NodeServer>, string?][] = [
  ['Express', inExpress()],
  ['Express with its JSON parser', inExpress(express.json())],
  ['Express with its raw parser and a basePath', inExpress(express.raw({ type: '*/*' })), '/ai'],
  ['Fastify', inFastify, '/ai'],
]

for (const [name, mount, basePath] of hosts) {
  test(`${name} serves, refuses, holds back and cancels`, async () => {
    const [gate, source] = [gated(), endless('x'.repeat(100_000))]
    const agents = { bot: scripted(() => 'Hello.'), gated: gate.model, endless: source.model }
    const server = createServer({ agents, apiKeys: [KEY], basePath, maxBodyBytes: 5000 })
    const host = await mount(server)
    try {
      if (!host.listening) await once(host, 'listening')
      const url = `http://127.0.0.1:${(host.address() as AddressInfo).port}/ai`
      const post = (body: object, init?: RequestInit) => fetch(`${url}/v1/chat/completions`, chatInit(body, init))
      assert.is((await fetch(`${url}/health`)).status, 200)
      for (const connect of Object.values<any>(clients)) {
        const client = connect({ url, apiKey: KEY, model: 'bot' })
        assert.equal([await client.json(), await client.stream()], ['Hello.', 'Hello.'])
      }
      assert.is((await failure(post({ padding: 'x'.repeat(5000) }))).status, 413)
      assert.is((await fetch(`${url}/v1/models`)).status, 401)

      for (const stream of [false, true]) {
        const [leave, before] = [new AbortController(), gate.started]
        post({ model: 'gated', stream }, { signal: leave.signal }).catch(() => {})
        await until(() => gate.started > before)
        leave.abort()
        await until(() => gate.cancelled === gate.started && server.activeRuns === 0)
      }

      const unread = await post({ model: 'endless', stream: true })
      for (let before = -1; before !== source.pulled;) {
        before = source.pulled
        await new Promise((resolve) => setTimeout(resolve, 100))
      }
      assert.ok(source.pulled < 500, 'No more than the sockets hold')
      await unread.body!.cancel()
    } finally {
      await server.close({ graceMs: 0 })
      host.closeAllConnections()
      await new Promise((resolve) => host.close(resolve))
    }
  })
}

test('a chat handler mounts in both', async () => {
  const handle = toNodeHandler(
    chatHandler({ agent: scripted(() => 'Hello.'), sessions: memorySessions(), identify: () => ({ user: 'ann' }) }),
  )
  const app = fastify()
  const mounted = (request: any, reply: any) => handle(request.raw, reply.hijack().raw, request.body)
  await app.all('/api/chat', mounted).all('/api/chat/*', mounted).listen({ port: 0, host: '127.0.0.1' })
  const other = express().use(express.json()).use('/api/chat', handle).listen(0, '127.0.0.1')
  await once(other, 'listening')
  try {
    for (const [id, host] of Object.entries({ fastify: app.server, express: other })) {
      const page = openPage(fetch, { id, api: `http://127.0.0.1:${host.address().port}/api/chat` })
      await page.sendMessage({ text: 'Hi' })
      assert.equal((await page.reload()).shown(), ['Hello.'])
      assert.equal(await (await page.call(`/${id}/stop`, 'POST')).json(), { stopped: false })
    }
  } finally {
    for (const host of [app.server, other]) host.close().closeAllConnections()
  }
})

test.run()
