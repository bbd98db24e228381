/** Replays a recorded realtime connection: the server's side from a socket, and the client's side as frames. */
import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { audio, collect, end, message, nextExchange, param, textOf, toolResult, type Frame } from 'it-harness'
import { openaiRealtime, type RealtimeProvider } from 'it-harness/realtime'
import * as assert from 'uvu/assert'
import { WebSocketServer } from 'ws'

interface Recorded {
  from: 'client' | 'server'
  data?: any
  close?: { code: number; reason: string }
}

const TIMEOUT_MS = 10_000

function framesFor({ type, item, audio: sound }: any): Frame[] {
  if (type === 'input_audio_buffer.append') return [audio(sound)]
  if (type === 'response.create') return [end()]
  if (type !== 'conversation.item.create') return []
  if (item.type === 'function_call_output') return [toolResult({ id: item.call_id, name: 'tool' }, item.output)]
  return [message({ role: item.role, content: item.content[0].text })]
}

/** Every field that the recorded client sent, and the service accepted, must be sent alike. */
function assertIncludes(actual: any, wanted: any, path: string) {
  if (typeof wanted !== 'object' || wanted === null)
    return assert.is(actual, wanted, `${path} is ${actual}, not ${wanted}`)
  for (const key of Object.keys(wanted)) assertIncludes(actual?.[key], wanted[key], `${path}.${key}`)
}

export async function checkRealtime({
  messages,
  expect,
  provider,
}: {
  messages: Recorded[]
  expect: any
  provider: RealtimeProvider
}) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  await once(server, 'listening')
  // The recorded client resumed xAI's session, where this one seeds a new one. The rate is Voice Live's default.
  const {
    resumption: _,
    input_audio_sampling_rate: __,
    instructions,
    ...session
  } = messages.find(({ data }) => data?.type === 'session.update')!.data.session
  const voice = openaiRealtime({
    model: 'recorded',
    provider,
    baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    output: (session.output_modalities ?? session.modalities ?? ['audio']).includes('audio') ? 'audio' : 'text',
    transcription: session.audio?.input.transcription ?? session.input_audio_transcription ?? false,
  })
  voice.sink.write(param('system', instructions))
  voice.sink.write(
    param(
      'tools',
      session.tools?.map((each: any) => ({ ...each, inputSchema: each.parameters })),
    ),
  )

  const received: any[] = []
  const turns: Frame[][] = []
  const signal = AbortSignal.timeout(TIMEOUT_MS)
  const count = (events: any[], type: string) => events.filter((event) => event?.type === type).length
  server.on('connection', (socket) =>
    socket.on('message', (data: Buffer) => received.push(JSON.parse(data.toString()))),
  )

  async function until(condition: () => unknown) {
    for (; !condition(); signal.throwIfAborted()) await new Promise((resolve) => setTimeout(resolve, 1))
  }

  async function read() {
    for (;;) {
      const frames: Frame[] = []
      for await (const frame of nextExchange(voice)) frames.push(frame)
      if (frames.length === 0) return
      turns.push(frames)
    }
  }

  /** The server's events wait for the client's that came before them, and a response is read before the next event. */
  async function replay() {
    const played: any[] = []
    for (const { from, data, close } of messages) {
      played.push(data)
      const [socket] = server.clients
      if (close) {
        socket!.close(close.code, close.reason)
        await until(() => server.clients.size === 0)
        // The client has to see the drop before its next request, which opens a new socket.
        await new Promise((resolve) => setTimeout(resolve, 50))
      } else if (from === 'client') {
        for (const frame of framesFor(data)) voice.sink.write(frame)
        if (data.type === 'response.create') await until(() => count(received, data.type) === count(played, data.type))
      } else {
        socket?.send(JSON.stringify(data))
        if (data.type === 'response.done') await until(() => turns.length >= count(played, data.type))
      }
    }
  }

  const reading = read()
  try {
    await until(() => received.length > 0)
    await replay()
    const sounds = (events: any[]) =>
      events.flatMap((event) => (event?.type === 'input_audio_buffer.append' ? event.audio : []))
    const recorded = messages.map(({ data }) => data)
    await until(() => sounds(received).length >= sounds(recorded).length)
    assert.equal(sounds(received), sounds(recorded))
    assertIncludes(received[0].session, { ...session, ...(instructions && { instructions }) }, 'session')
    const items = (events: any[]) =>
      events.flatMap((event) => (event?.type === 'conversation.item.create' ? event.item : []))
    const isSeeded = messages.some(({ close }) => close)
    if (isSeeded) assert.is(items(received).length, items(recorded).length + 2, 'The first turn is sent again')
    else
      assert.equal(
        items(received).map(({ id: _id, ...item }) => item),
        items(recorded),
      )
    assert.equal(await Promise.all(turns.map(summarise)), expect.responses.map(expected))
    const said = turns.flat().flatMap((frame) => (frame.type === 'MESSAGE' ? textOf(frame.content) : []))
    assert.equal(said, expect.inputTranscripts)
  } finally {
    voice.sink.abort()
    await reading
    await new Promise((resolve) => server.close(resolve))
  }
}

const counts = ({ inputTokens, outputTokens, cacheReadTokens = 0 }: any) => ({
  inputTokens,
  outputTokens,
  cacheReadTokens,
})

async function summarise(frames: Frame[]) {
  const { text, toolCalls, usage, reason, messages } = await collect(frames)
  assert.is(messages.at(-1)!.role, 'assistant')
  const sounds = frames.flatMap((frame) => (frame.type === 'AUDIO' ? Buffer.from(frame.content.data, 'base64') : []))
  return { text, toolCalls, usage: counts(usage), reason, audioBytes: Buffer.concat(sounds).length }
}

function expected({ text, transcript, toolCalls, usage, status, audioBytes }: any) {
  const reason = toolCalls.length > 0 ? 'tool_use' : 'end'
  return {
    text: text + transcript,
    toolCalls,
    usage: counts(usage),
    reason: status === 'completed' ? reason : status,
    audioBytes,
  }
}
