import { once } from 'node:events'
import { get, type IncomingMessage } from 'node:http'
import { setTimeout as delay } from 'node:timers/promises'
import { HttpAgent } from '@ag-ui/client'
import { DefaultChatTransport } from 'ai'
import { agent } from 'it-harness/harnesses'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { listen } from '../../src/serve/listen.ts'
import { suite } from '../support/suite.ts'
import { all, closeServers, gated, hello, KEY, lookupTool, serve, until } from './support.ts'

const test = suite('the server over time')
test.afterEach(closeServers)

type Served = Awaited<ReturnType<typeof serve>>

const headers = { 'x-api-key': KEY }

test('a silent stream gets comments, and leaves no timer when its client goes', async () => {
  const [clock, gate] = [fakeClock(), gated()]
  const { post, server } = await serve(gate.model, { clock })
  const reader = (await post({ stream: true })).body!.getReader()
  let received = ''
  while (!received.includes('one')) received += Buffer.from((await reader.read()).value).toString()
  for (let beat = 0; beat < 2; beat++) {
    await clock.next()
    assert.is(Buffer.from((await reader.read()).value).toString(), ': keep-alive\n\n')
  }
  await reader.cancel()
  await until(() => server.activeRuns === 0 && clock.pending === 0)
})

test('every client reads past the comments', async () => {
  const clients = [
    async ({ openai }: Served) => openai.chat.completions.stream({ model: 'bot', messages: hello }).finalContent(),
    async ({ url }: Served) => {
      const initialMessages = [{ id: '1', ...hello[0]! }]
      return new HttpAgent({ url: `${url}/v1/agents/bot/ag-ui`, headers, initialMessages }).runAgent()
    },
    async ({ url }: Served) => {
      const transport = new DefaultChatTransport({ api: `${url}/v1/agents/bot/ui`, headers })
      const messages = [{ id: '1', role: 'user' as const, parts: [{ type: 'text' as const, text: 'Hello' }] }]
      const sent = { chatId: 'c', messageId: undefined, abortSignal: undefined, messages }
      return all(await transport.sendMessages({ ...sent, trigger: 'submit-message' }))
    },
  ]
  for (const read of clients) {
    const [clock, gate] = [fakeClock(), gated()]
    const answer = read(await serve(gate.model, { clock }))
    await until(() => gate.started)
    await clock.next()
    await clock.next()
    gate.release()
    assert.match(JSON.stringify(await answer), /one .*two/)
  }
})

test('a chat stream with no text yet begins at its first comment, and a failure is then an event', async () => {
  const clock = fakeClock()
  const { openai, server } = await serve(scripted({ hang: true }), { clock })
  const asked = openai.chat.completions.create({ model: 'bot', messages: hello, stream: true })
  await clock.next()
  const outcome = all(await asked).catch(String)
  await server.close({ graceMs: 0 })
  assert.match(await outcome, 'stopped before it finished')
})

test('unseen work is kept for an hour', async () => {
  const clock = fakeClock()
  const model = scripted({ calls: [{ name: 'lookup' }, { name: 'weather' }] }, () => 'ok')
  const { openai } = await serve(agent({ model, tools: [lookupTool().tool] }), { clock })
  const tools = [{ type: 'function' as const, function: { name: 'weather' } }]
  const { message } = (await openai.chat.completions.create({ model: 'bot', messages: hello, tools })).choices[0]!
  const result = { role: 'tool' as const, tool_call_id: message.tool_calls![0]!.id, content: 'sun' }
  async function isKeptAfter(minutes: number) {
    await clock.advance(minutes * 60_000)
    await openai.chat.completions.create({ model: 'bot', messages: [...hello, message, result], tools })
    return JSON.stringify(model.requests.at(-1)).includes('secret')
  }
  assert.equal([await isKeptAfter(59), await isKeptAfter(2)], [true, false])
})

test('a client that reads nothing is disconnected, and one with nothing to read is not', async () => {
  const state = { isSilent: true, isCancelled: false }
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(new Uint8Array(1)),
    async pull(controller) {
      await until(() => !state.isSilent)
      controller.enqueue(new Uint8Array(100_000))
    },
    cancel: () => void (state.isCancelled = true),
  })
  const fetch = () => new Response(body)
  const listener = await listen({ fetch, host: '127.0.0.1', port: 0, maxMessageBytes: 1, stallMs: 10 })
  const [response] = (await once(get(listener.url), 'response')) as [IncomingMessage]
  await delay(50)
  assert.not(state.isCancelled)
  state.isSilent = false
  await until(() => state.isCancelled)
  response.destroy()
  await listener.close()
})

test.run()
