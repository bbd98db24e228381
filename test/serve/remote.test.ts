import { on, once } from 'node:events'
import { connect, createServer, type AddressInfo } from 'node:net'
import {
  abort,
  cancel,
  collect,
  end,
  event,
  fromDuplex,
  nextExchange,
  param,
  retry,
  start,
  text,
  textOf,
  tool,
  wrap,
  type Duplex,
  type Frame,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { remote, toAgUiEvents, toUIMessageStream } from 'it-harness/serve'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { WebSocket } from 'ws'
import { suite } from '../support/suite.ts'
import { all, closeServers, endless, gated, KEY, lookupTool, serve, until } from './support.ts'

const test = suite('remote')
test.afterEach(closeServers)

const open = (url: string, apiKey = KEY, model = 'bot') => remote({ url, model, apiKey })
const counting = () => scripted(({ messages }) => `${messages.length}: ${textOf(messages.at(-1)!)}`)

function ask(duplex: Duplex, ...frames: Frame[]) {
  for (const frame of [...frames, end()]) duplex.sink.write(frame)
  return collect(nextExchange(duplex))
}

/** Sends a request and reads its first frame. */
async function begin(duplex: Duplex) {
  duplex.sink.write(text('Go'))
  duplex.sink.write(end())
  await duplex.source.next()
  return duplex
}

test('answers many exchanges in order, and ends when its input does', async () => {
  const { url, server } = await serve(counting())
  const { source, sink } = open(url)
  const words = Array.from({ length: 300 }, (_, index) => `w${index}`)
  sink(words.flatMap((word) => [text(word), end()]))
  const texts = (await all(source)).flatMap((frame) => (frame.type === 'TEXT' ? [frame.content.text] : []))
  assert.equal(
    texts,
    words.map((word) => `1: ${word}`),
  )
  await until(() => server.activeRuns === 0)
})

test('with showWork its frames are those of the agent itself, and without they hold none of the work', async () => {
  const bot = () => agent({ model: scripted({ calls: [{ name: 'lookup' }] }, 'Found.'), tools: [lookupTool().tool] })
  const frames = async (showWork: boolean) => {
    const { url } = await serve(bot(), { showWork })
    return all(fromDuplex(() => open(url))([text('Hi')]))
  }
  assert.equal(await frames(true), await all(bot()([text('Hi')])))
  assert.equal(
    (await frames(false)).map(({ type }) => type),
    ['STEP', 'TEXT', 'STEP', 'END'],
  )
})

test('steering reaches the run in progress', async () => {
  const gate = gated()
  const { url } = await serve(agent({ model: gate.model }))
  const socket = new WebSocket(`${url}/v1/agents/bot/frames`, { headers: { 'x-api-key': KEY } })
  const incoming = on(socket, 'message')
  await once(socket, 'open')
  for (const frame of [text('Go'), end(), text('Shorter')]) socket.send(JSON.stringify(frame))
  socket.ping()
  await once(socket, 'pong')
  gate.release()
  socket.send(JSON.stringify({ link: 'read', count: 1 }))
  const frames: Frame[] = []
  for await (const [data] of incoming) if (frames.push(JSON.parse(String(data))) && frames.at(-1)!.type === 'END') break
  assert.equal((await collect(frames)).messages.map(textOf), ['one two', 'Shorter', 'one two'])
})

test('CANCEL ends the exchange, keeps its text, and leaves the duplex open', async () => {
  const gate = gated()
  const duplex = await begin(open((await serve(gate.model)).url))
  duplex.sink.write(cancel('enough'))
  assert.equal(await all(nextExchange(duplex)), [abort('enough')])
  gate.release()
  assert.is((await ask(duplex, text('Again'))).text, 'one two')
})

test('a stalled reader holds the model within the window, and can still cancel it', async () => {
  const source = endless('x')
  const duplex = await begin(open((await serve(source.model)).url))
  await until(() => source.pulled >= 31)
  duplex.sink.write(cancel())
  assert.is(source.pulled, 31)
  await until(() => source.closed === 1)
  assert.is((await collect(nextExchange(duplex))).reason, 'aborted')
})

test('ABORT, and a reader that leaves, stop the run and free its place', async () => {
  const gate = gated()
  const { url, server } = await serve(gate.model)
  const aborted = await begin(open(url))
  aborted.sink.write(abort('now'))
  assert.equal(await all(aborted.source), [abort('now')])
  await (
    await begin(open(url))
  ).source.return!()
  await until(() => gate.cancelled === 2 && server.activeRuns === 0)
})

test('keys, names and limits hold, and each refusal is an ERROR frame', async () => {
  const { url, server } = await serve(counting(), { maxConcurrentRuns: 1, maxBodyBytes: 1000 })
  const errorOf = async (duplex: Duplex, ...frames: Frame[]) => (await ask(duplex, text('Hi'), ...frames)).error!
  assert.is((await errorOf(open(url, 'wrong'))).status, 401)
  assert.is((await errorOf(open(url, KEY, 'none'))).status, 404)
  const holder = open(url)
  for (let count = 0; count < 5; count++) assert.is((await ask(holder, text('x'.repeat(600)))).reason, 'end')
  assert.is((await errorOf(open(url))).status, 429)
  assert.is((await errorOf(holder, text('x'.repeat(600)), text('x'.repeat(600)))).kind, 'request_too_large')
  await until(() => server.activeRuns === 0)
  assert.is((await errorOf(open(url), text('x'.repeat(2000)))).kind, 'request_too_large')
})

test('a keyless server takes no WebSocket from a web page', async () => {
  const { url } = await serve(counting(), { apiKeys: [] })
  const [thrown] = await once(
    new WebSocket(`${url}/v1/agents/bot/frames`, { origin: 'https://other.example' }),
    'error',
  )
  assert.match(String(thrown), '403')
})

test('the operator’s settings are refused unless allowed, and sessions are each client’s own', async () => {
  const model = counting()
  const { url } = await serve(model, { apiKeys: { web: KEY, batch: 'other' }, allowedSettings: ['label'] })
  for (const key of [
    'system',
    'providerOptions',
    'maxIterations',
    'decisions',
    'pending',
    'metadata',
    'client',
    'toString',
  ]) {
    assert.is((await ask(open(url), param(key, 1), text('Hi'))).error!.status, 403)
  }
  for (const bad of [param('maxTokens', -1), { type: 'TEXT', content: {} }, { type: 'MESSAGE', content: {} }, 7]) {
    assert.is((await ask(open(url), bad as Frame)).error!.status, 400)
  }
  for (const key of [KEY, 'other']) await ask(open(url, key), param('session', 's'), param('label', 'l'), text('Hi'))
  assert.equal(
    model.requests.map(({ params }) => params),
    [
      { session: 'web.s', label: 'l', client: 'web' },
      { session: 'batch.s', label: 'l', client: 'batch' },
    ],
  )
})

test('no frame carries the words of a failure', async () => {
  const model = scripted(() => ({ error: { message: 'sk-inner', retryable: true } }))
  const fail = () => {
    throw new Error('sk-inner')
  }
  for (const bot of [agent({ model, retry: { baseDelayMs: 0, maxAttempts: 2 } }), fail]) {
    const { url } = await serve(bot, { showWork: true })
    const frames = await all(fromDuplex(() => open(url))([text('Hi')]))
    assert.is((await collect(frames)).reason, 'error')
    assert.not.match(JSON.stringify(frames), 'sk-inner')
  }
})

test('private events leave only their usage, even with showWork, and an end loses its detail', async () => {
  const usage = { inputTokens: 1, outputTokens: 2 }
  const names = ['diagnostic', 'note', 'memory.recalled', 'compaction.failed', 'cache.error', 'result_not_kept']
  async function* bot() {
    yield* names.map((name) => event(name, 'sk-inner'))
    yield* [event('subagent', { frame: text('sk-inner') }, usage), event('progress', 1)]
    yield end('end', { detail: 'sk-inner' })
  }
  const { url } = await serve(bot, { showWork: true })
  const frames = await all(fromDuplex(() => open(url))([text('Hi')]))
  assert.equal(frames, [event('usage', undefined, usage), event('progress', 1), end()])
  const [ui, agUi] = [await all(toUIMessageStream(bot())), await all(toAgUiEvents(bot()))]
  assert.equal(
    [ui.slice(1, -1).map(({ type }) => type), agUi.slice(1, -1).map(({ name }) => name)],
    [['data-progress'], ['progress']],
  )
})

test('shutdown closes an idle socket at once, and a busy one after its exchange', async () => {
  const gate = gated()
  const { url, server } = await serve(gate.model)
  const busy = await begin(open(url))
  const idle = collect(open(url).source)
  await until(() => server.activeRuns === 2)
  const closed = server.close({ graceMs: Infinity })
  assert.is((await idle).error!.kind, 'overloaded')
  gate.release()
  assert.is((await collect(nextExchange(busy))).reason, 'end')
  await closed
})

test('retry() does not repeat a run whose connection was lost while a tool ran', async () => {
  let runs = 0
  let cut = () => {}
  const pay = tool({ name: 'pay', inputSchema: {}, execute: () => (cut(), ++runs) })
  const model = scripted(({ messages }) => (messages.length === 1 ? { calls: [{ name: 'pay' }] } : 'Paid.'))
  const { port } = await serve(agent({ model, tools: [pay] }))
  const proxy = createServer((near) => {
    const far = connect(port, '127.0.0.1')
    cut = () => [near, far].forEach((each) => each.destroy())
    near.on('error', cut).pipe(far).on('error', cut).pipe(near)
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`
  const stage = wrap(
    fromDuplex(() => open(url)),
    retry({ baseDelayMs: 0 }),
  )
  const { error } = await start(stage, 'Pay.').finally(() => proxy.close())
  assert.equal([runs, error?.kind], [1, 'network'])
})

test.run()
