import { audio, collect, end, isTerminal, nextExchange, text, textOf, type Frame, type Message } from 'it-harness'
import { openaiRealtime, type RealtimeDuplex, type RealtimeOptions } from 'it-harness/realtime'
import { fakeClock, mockRealtime, type MockRealtime, type MockRealtimeOptions } from 'it-harness/testing'

export const speech = (ms = 200) => audio(Buffer.alloc(ms * 48, 1))
export const silence = (ms = 200) => audio(Buffer.alloc(ms * 48))

/** A test with a server and a client, which are closed after it. Its clock stands still, so no wait runs out on a busy machine. */
export function withCall(
  script: MockRealtimeOptions,
  run: (voice: RealtimeDuplex, server: MockRealtime) => Promise<void>,
  options: Partial<RealtimeOptions> = {},
) {
  return async () => {
    const server = await mockRealtime(script)
    const voice = openaiRealtime({ model: 'gpt-realtime', baseURL: server.url, clock: fakeClock(), ...options })
    try {
      await run(voice, server)
    } finally {
      voice.sink.abort()
      await server.close()
    }
  }
}

export function write(voice: RealtimeDuplex, ...frames: Frame[]) {
  for (const frame of frames) voice.sink.write(frame)
}

export const next = (voice: RealtimeDuplex) => collect(nextExchange(voice))

export function ask(voice: RealtimeDuplex, words: string) {
  write(voice, text(words), end())
  return next(voice)
}

export function say(voice: RealtimeDuplex) {
  write(voice, speech(), silence())
  return next(voice)
}

/** Reads to the end of a turn, or until so many pieces of sound have come. */
export async function listen(voice: RealtimeDuplex, pieces = Infinity) {
  const frames: Frame[] = []
  for await (const frame of nextExchange(voice)) {
    frames.push(frame)
    if (isTerminal(frame) || (frame.type === 'AUDIO' && --pieces === 0)) break
  }
  return frames
}

export async function until(condition: () => unknown) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 2))
}

export const sent = (server: MockRealtime, type: string) =>
  server.connections.flatMap(({ events }) => events.filter((event) => event.type === type))

/** The server's conversation. Speech that was cut has only its length. */
export const held = (server: MockRealtime) =>
  server.connections.at(-1)!.items.map(({ kind, text: words, audioMs }) => `${kind}: ${words || `${audioMs} ms`}`)

export const lines = (messages: Message[]) => messages.map((each) => `${each.role}: ${textOf(each)}`)
