/** The client's end of a WebSocket. */
import { json } from 'node:stream/consumers'
import type { IncomingMessage } from 'node:http'
import { WebSocket } from 'ws'
import { createSink, createSource, READ_AHEAD_FRAMES, type Duplex } from '../core/ports.ts'
import { supervise } from '../core/supervise.ts'
import { describeError } from '../frames/errors.ts'
import { error } from '../frames/factories.ts'
import { isFrame } from '../frames/guards.ts'
import type { ErrorContent, Frame } from '../frames/types.ts'
import { createBoundedPushable } from '../streams/bounded-pushable.ts'
import { noop } from '../streams/signals.ts'
import { CLOSE, WINDOW_FRAMES, type LinkMessage } from './link.ts'

export interface RemoteOptions {
  /** The server's address, as `listen` gives it. */
  url: string
  /** The name under which the agent is served. */
  model: string
  apiKey?: string
}

type Failure = Omit<ErrorContent, 'source'>

const HANDSHAKE_TIMEOUT_MS = 30_000
const KIND_BY_STATUS: Record<number, string> = {
  401: 'auth',
  403: 'auth',
  404: 'not_found',
  429: 'rate_limit',
  503: 'overloaded',
}
const FAILURE_BY_CODE: Record<number, Failure> = {
  [CLOSE.shuttingDown]: { message: 'The server is shutting down', kind: 'overloaded', retryable: true },
  [CLOSE.tooLarge]: {
    message: 'A frame is larger than the server accepts',
    kind: 'request_too_large',
    retryable: false,
  },
}

/** A served agent as a duplex. It connects at the first read, and a lost connection is an ERROR frame. */
export function remote({ url, model, apiKey }: RemoteOptions): Duplex {
  if (!URL.canParse(url) || !/^(http|ws)s?:/.test(url))
    throw new TypeError('remote: url must be an http(s) or ws(s) URL')
  if (typeof model !== 'string' || model === '') throw new TypeError('remote: model must name a served agent')
  const address = `${url.replace(/(\/v1)?\/?$/, '')}/v1/agents/${encodeURIComponent(model)}/frames?window`
  const closed = new AbortController()
  // The window bounds this.
  const arrived = createBoundedPushable({ maxBufferedFrames: null })
  const unsent: string[] = []
  let socket: WebSocket | undefined
  let unreported = 0
  let drained = noop

  function send(sent: Frame | LinkMessage): void {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(sent))
    else if (!arrived.ended) unsent.push(JSON.stringify(sent))
  }

  function fail(failure: Failure): void {
    arrived.write(error({ ...failure, source: 'remote' }))
    arrived.end()
    socket?.terminate()
  }

  function receive(data: Buffer): void {
    const sent = JSON.parse(data.toString()) as Frame | LinkMessage
    if (isFrame(sent)) return arrived.write(sent)
    if (sent.link !== 'read') throw new TypeError('Not a frame')
    unreported -= sent.count
    if (unreported < READ_AHEAD_FRAMES) drained()
  }

  function connect(): WebSocket {
    const headers = apiKey === undefined ? {} : { authorization: `Bearer ${apiKey}` }
    const opened = new WebSocket(address, { headers, handshakeTimeout: HANDSHAKE_TIMEOUT_MS })
    // Once a request can have arrived, a tool may have run, even with no frame to show it.
    let hasOpened = false
    const lost = (message: string): Failure => ({ message, kind: 'network', retryable: !hasOpened })
    opened.on('open', () => {
      hasOpened = true
      for (const text of unsent.splice(0)) opened.send(text)
    })
    opened.on('unexpected-response', (_, response) => void readRefusal(response).then(fail))
    opened.on('error', (thrown) => fail(lost(`The connection failed: ${thrown.message}`)))
    opened.on('close', (code) =>
      code === CLOSE.finished ? arrived.end() : fail(FAILURE_BY_CODE[code] ?? lost('The connection was lost')),
    )
    opened.on('message', (data: Buffer) => {
      try {
        receive(data)
      } catch {
        fail({ message: 'The server sent something that is not a frame', kind: 'server', retryable: false })
      }
    })
    return opened
  }

  async function* frames(): AsyncGenerator<Frame> {
    socket = connect()
    let count = 0
    for await (const frame of arrived) {
      if (++count === WINDOW_FRAMES / 2) {
        send({ link: 'read', count })
        count = 0
      }
      yield frame
    }
  }

  const source = supervise(frames, {
    manyExchanges: true,
    catchErrors: true,
    onClose() {
      closed.abort()
      arrived.abort()
      socket?.terminate()
    },
  })

  const port = {
    write(frame: Frame): void {
      if (frame?.type === 'ABORT') {
        send(frame)
        return source.abort(frame.content?.reason ?? 'aborted via ABORT')
      }
      try {
        send(frame ?? null)
        unreported++
      } catch (thrown) {
        port.end(thrown as Error)
      }
    },
    end: (failure?: Error): void => send({ link: 'end', ...(failure && { failure: describeError(failure) }) }),
    takesSteering: true,
    onDrain: (resume: () => void): void => void (drained = resume),
    get paused(): boolean {
      return unreported >= READ_AHEAD_FRAMES
    },
  }
  return { source: createSource(source), sink: createSink(port, closed.signal) }
}

async function readRefusal(response: IncomingMessage): Promise<Failure> {
  const status = response.statusCode!
  const body = (await json(response).catch(noop)) as { error?: { message?: string } } | undefined
  const message = body?.error?.message ?? `The server answered ${status}`
  return { message, status, kind: KIND_BY_STATUS[status] ?? 'server', retryable: status === 429 || status >= 500 }
}
