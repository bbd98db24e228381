import { once } from 'node:events'
import { Agent, request, type IncomingMessage } from 'node:http'
import { text as readAll } from 'node:stream/consumers'
import { answer, end, step, text } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { closeServers, hello, KEY, serve, until } from './support.ts'

const test = suite('load')
test.afterEach(closeServers)

const STREAMS = 500
const PIECES = 10
const sockets = () => process.getActiveResourcesInfo().filter((kind) => kind === 'TCPSocketWrap').length

async function heap() {
  for (let pass = 0; pass < 4; pass++) {
    await new Promise(setImmediate)
    gc!()
  }
  return process.memoryUsage().heapUsed
}

test(
  '500 concurrent streams, a third dropped midway, leave no run, socket or heap behind',
  async () => {
    const counts = { open: 0, cancelled: 0 }
    let signals: WeakRef<AbortSignal>[] = []
    let midway = Promise.resolve()
    const model = answer(async function* (_, run) {
      const { signal } = run!
      signals.push(new WeakRef(signal))
      counts.open++
      try {
        for (let piece = 0; piece < PIECES; piece++) {
          if (piece === PIECES / 2) await Promise.race([midway, once(signal, 'abort')])
          if (signal.aborted) return
          yield text(`piece ${piece} `.padEnd(400))
        }
        yield* [step('end'), end()]
      } finally {
        counts.open--
        if (signal.aborted) counts.cancelled++
      }
    })
    const { server, url, errors } = await serve(agent({ model }))
    const body = JSON.stringify({ model: 'bot', messages: hello, stream: true })

    async function open() {
      const options = { method: 'POST', headers: { 'x-api-key': KEY }, agent: new Agent() }
      const [response] = await once(request(`${url}/v1/chat/completions`, options).end(body), 'response')
      return response as IncomingMessage
    }

    async function round() {
      let resume = () => {}
      midway = new Promise((resolve) => (resume = resolve))
      counts.cancelled = 0
      signals = []
      const responses = await Promise.all(Array.from({ length: STREAMS }, open))
      assert.equal([server.activeRuns, counts.open], [STREAMS, STREAMS])
      const dropped = responses.splice(0, Math.round(STREAMS / 3))
      const bodies = Promise.all(responses.map(readAll))
      dropped.forEach((response) => response.destroy())
      await until(() => counts.cancelled === dropped.length)
      resume()
      for (const whole of await bodies) assert.is(whole.match(/piece \d+|\[DONE]/g)!.length, PIECES + 1)
      await until(() => server.activeRuns === 0 && counts.open === 0 && sockets() === idleSockets)
    }

    const idleSockets = sockets()
    await round()
    await round()
    const before = await heap()
    for (let count = 0; count < 3; count++) await round()
    const growth = (await heap()) - before
    console.log(`\nHeap growth over ${3 * STREAMS} streams: ${Math.round(growth / 1024)} KiB`)
    assert.is(signals.filter((signal) => signal.deref()).length, 0)
    assert.ok(growth < 3 * 1024 * 1024, 'Compiled code moves the heap by about 1 MiB either way')
    assert.equal(errors, [])
  },
  { timeoutMs: 110_000 },
)

test.run()
