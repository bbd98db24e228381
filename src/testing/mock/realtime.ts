import { once } from 'node:events'
import type { IncomingHttpHeaders } from 'node:http'
import type { AddressInfo } from 'node:net'
import { openSession } from './realtime-session.ts'

export interface RealtimeReply {
  text?: string
  calls?: { name: string; input?: unknown }[]
  /** After its text the response fails with this. */
  error?: { type?: string; code?: string; message: string }
  /** After its text the response stays open until it is cancelled, or the connection closes. */
  ending?: 'hang' | 'drop'
}

/** An item of the server's conversation. */
export interface RealtimeItem {
  id: string
  /** `user`, `assistant`, `function_call` or `function_call_output`. */
  kind: string
  /** Its words, arguments or output. A truncation deletes a transcript. */
  text: string
  callId?: string
  /** The length of its sound, where it is speech. */
  audioMs?: number
}

export interface MockRealtimeOptions {
  /** One for each response, across connections, or a function of the conversation. A string is what the model says. */
  replies: readonly (string | RealtimeReply)[] | ((items: readonly RealtimeItem[]) => string | RealtimeReply)
  /** The words of each spoken turn. With `null`, or past the end of the list, the transcription fails. */
  transcripts?: readonly (string | null)[]
  /** A connection with any other key is refused. */
  apiKey?: string
}

export interface MockRealtimeConnection {
  url: string
  headers: IncomingHttpHeaders
  /** What the client has sent. */
  events: { type: string; [field: string]: any }[]
  /** The conversation as the server has it. */
  items: RealtimeItem[]
  /** The message of each error event that the server has sent. */
  errors: string[]
  /** Sends an event of your own. */
  send(event: object): void
  /** Breaks the connection. */
  drop(): void
}

export interface MockRealtime {
  /** The `baseURL` for a client. */
  url: string
  connections: MockRealtimeConnection[]
  close(): Promise<void>
}

/**
 * A scripted server for OpenAI's Realtime protocol, on a free loopback port. It speaks a tone, 100 ms for each word, and
 * takes any sample that is not zero for speech. It refuses what the protocol's types say that the service refuses.
 *
 * @example
 * const server = await mockRealtime({ transcripts: ['Hello'], replies: ['Hello to you.'] })
 * const voice = openaiRealtime({ model: 'gpt-realtime', baseURL: server.url })
 */
export async function mockRealtime({ replies, transcripts = [], apiKey }: MockRealtimeOptions): Promise<MockRealtime> {
  if (typeof replies !== 'function' && !Array.isArray(replies)) {
    throw new TypeError('mockRealtime: replies must be a list or a function')
  }
  const { WebSocketServer } = await import('ws')
  const connections: MockRealtimeConnection[] = []
  const used = { replies: 0, transcripts: 0 }
  const server = new WebSocketServer({
    host: '127.0.0.1',
    port: 0,
    verifyClient({ req: { headers } }, decide) {
      const given = headers['api-key'] ?? headers.authorization?.replace('Bearer ', '')
      const error = { code: 'invalid_api_key', message: `Incorrect API key provided: ${String(given)}` }
      decide(apiKey === undefined || given === apiKey, 401, JSON.stringify({ error }))
    },
  })

  function nextReply(items: readonly RealtimeItem[]): RealtimeReply {
    const line = typeof replies === 'function' ? replies(items) : replies[used.replies++]
    const usedUp = { error: { type: 'invalid_request_error', message: 'The script has no more replies' } }
    return typeof line === 'string' ? { text: line } : (line ?? usedUp)
  }

  server.on('connection', (socket, { url = '', headers }) => {
    const send = (event: object): void => socket.send(JSON.stringify(event))
    const nextTranscript = (): string | null => transcripts[used.transcripts++] ?? null
    const session = openSession({ send, hangUp: () => socket.close(1011), nextReply, nextTranscript })
    const { items, errors } = session
    const connection: MockRealtimeConnection = {
      url,
      headers,
      events: [],
      items,
      errors,
      send,
      drop: () => socket.terminate(),
    }
    connections.push(connection)
    socket.on('error', connection.drop)
    socket.on('message', (data: Buffer) => {
      connection.events.push(JSON.parse(data.toString()))
      session.receive(JSON.parse(data.toString()))
    })
  })
  await once(server, 'listening')

  async function close(): Promise<void> {
    for (const { drop } of connections) drop()
    await new Promise((resolve) => server.close(resolve))
  }

  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, connections, close }
}
