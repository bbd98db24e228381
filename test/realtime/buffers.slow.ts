import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { cancel, end, text, type Clock, type Result } from 'it-harness'
import { openaiRealtime, type RealtimeDuplex } from 'it-harness/realtime'
import { fakeClock } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { WebSocketServer, type WebSocket } from 'ws'
import { suite } from '../support/suite.ts'
import { listen, next, speech, until, write } from './support.ts'

const test = suite('the buffers of a realtime connection')
const SECOND = speech(1000)
/** 96 MB of base64, which is far more than the system's own buffers take. */
const SECONDS = 1500

function withServer(serve: (socket: WebSocket) => void, run: (voice: RealtimeDuplex) => Promise<void>, clock?: Clock) {
  return async () => {
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0 }).on('connection', serve)
    await once(server, 'listening')
    const voice = openaiRealtime({
      model: 'm',
      clock,
      baseURL: `ws://127.0.0.1:${(server.address() as AddressInfo).port}`,
    })
    try {
      await run(voice)
    } finally {
      voice.sink.abort()
      for (const client of server.clients) client.terminate()
      await new Promise((resolve) => server.close(resolve))
    }
  }
}

async function settled(count: () => number) {
  for (let before = -1; before !== count(); await sleep(200)) before = count()
  return count()
}

let spoken = 0
async function flood(socket: WebSocket) {
  const send = (event: object) => new Promise((resolve) => socket.send(JSON.stringify(event), resolve))
  await once(socket, 'message')
  await send({ type: 'response.created', response: { id: 'r' } })
  for (spoken = 0; spoken < SECONDS; spoken++)
    await send({ type: 'response.output_audio.delta', item_id: 'i', delta: SECOND.content.data })
  await send({ type: 'response.done', response: { id: 'r', status: 'completed' } })
}

test(
  'a reader that stalls holds the server back, and loses nothing',
  withServer(
    (socket) => void flood(socket),
    async (voice) => {
      write(voice, text('Talk'), end())
      await listen(voice, 1)
      assert.ok((await settled(() => spoken)) < SECONDS / 2)
      assert.is((await listen(voice)).filter(({ type }) => type === 'AUDIO').length, SECONDS - 1)
    },
  ),
)

test(
  'a CANCEL works while the socket is held back',
  withServer(
    (socket) => void flood(socket),
    async (voice) => {
      write(voice, text('Talk'), end())
      await listen(voice, 1)
      await settled(() => spoken)
      write(voice, cancel())
      assert.equal(
        (await listen(voice)).map(({ type }) => type),
        ['EVENT', 'ABORT'],
      )
      await until(() => spoken === SECONDS)
    },
  ),
)

let stalled: WebSocket
const stall = (socket: WebSocket) => (stalled = socket).pause()

test(
  'a server that stalls holds the microphone back',
  withServer(stall, async (voice) => {
    let read = 0
    voice.sink(
      (function* () {
        for (; read < SECONDS; read++) yield SECOND
      })(),
    )
    await until(() => stalled)
    assert.ok((await settled(() => read)) < SECONDS / 2)
    stalled.resume()
    await until(() => read === SECONDS)
  }),
)

test(
  'a writer that ignores the pause gets an ERROR',
  withServer(stall, async (voice) => {
    for (let count = 0; count < SECONDS; count++) write(voice, SECOND)
    assert.match((await next(voice)).error!.message, 'not taking')
  }),
)

const clock = fakeClock()
test(
  'a service that falls silent and answers no ping counts as dropped',
  withServer(
    stall,
    async (voice) => {
      write(voice, text('Hi'), end())
      let result: Result | undefined
      void next(voice).then((given) => (result = given))
      for (; !result; await sleep(5)) await clock.advance(15_000)
      assert.equal([result.error?.kind, result.error?.retryable], ['timeout', true])
    },
    clock,
  ),
)

test.run()
