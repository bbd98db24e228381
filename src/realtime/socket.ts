/** One WebSocket, with what waits to be sent on it. */
import type { IncomingMessage } from 'node:http'
import { describeError, parseJson, providerFailure, type ErrorContent, type ErrorKind } from 'it-harness'
import WebSocket from 'ws'
import type { Config } from './options.ts'
import type { ClientEvent, ServerEvent } from './wire.ts'

const HANDSHAKE_MS = 10_000
/** A connection that shows no life for one interval is pinged, and after another it counts as dropped. */
const HEARTBEAT_MS = 15_000
const MAX_EVENT_BYTES = 16 * 2 ** 20
const MAX_ERROR_BODY = 64 * 1024
/** For a writer that ignores `paused`. It is about 17 minutes of PCM. */
const MAX_UNSENT_BYTES = 64 * 2 ** 20

export interface Socket {
  readonly isOpen: boolean
  readonly unsentBytes: number
  /** Does nothing once the socket has closed. */
  send(event: ClientEvent): void
  /** Pings the peer. The function says whether it has answered, and so has received all that was sent before. */
  askForReceipt(): () => boolean
  setPaused(isPaused: boolean): void
  close(): void
}

export interface SocketListener {
  /** What this sends goes before all that was waiting. */
  onOpen(): void
  onEvent(event: ServerEvent): void
  onSent(): void
  /** Called once, and never after `close()`. */
  onFailure(failure: ErrorContent): void
}

export function openSocket(config: Config, delayMs: number, listener: SocketListener): Socket {
  const { provider: source, secrets } = config
  const waiting: string[] = []
  let state: 'connecting' | 'open' | 'closed' = 'connecting'
  let unsentBytes = 0
  let ws: WebSocket | undefined
  let quietBeats = 0
  const receipts = { asked: 0, given: 0 }
  let callOff: (() => void) | undefined
  if (delayMs > 0) callOff = config.clock.after(delayMs, () => attempt(dial))
  else queueMicrotask(() => attempt(dial))

  function beat(): void {
    // A paused socket hears nothing, whatever its peer does.
    if (ws!.isPaused) quietBeats = 0
    if (quietBeats > 1) return failWith('timeout', 'The service has stopped answering')
    if (quietBeats++ > 0) ws!.ping()
    callOff = config.clock.after(HEARTBEAT_MS, beat)
  }

  function close(): void {
    state = 'closed'
    waiting.length = 0
    callOff?.()
    // A peer that is stuck would keep the closing handshake, and so the process, waiting.
    if (ws?.readyState === WebSocket.OPEN) ws.close(1000)
    ws?.terminate()
  }

  function fail(failure: ErrorContent): void {
    if (state === 'closed') return
    close()
    listener.onFailure(failure)
  }

  function failWith(kind: ErrorKind, words: string): void {
    fail({ message: providerFailure(words, { source, secrets }).message, source, kind, retryable: true })
  }

  function attempt(work: () => void): void {
    try {
      if (state !== 'closed') work()
    } catch (thrown) {
      failWith('server', `The connection failed: ${describeError(thrown)}`)
    }
  }

  async function refuse(response: IncomingMessage): Promise<void> {
    let body = ''
    try {
      for await (const chunk of response.setEncoding('utf8')) if ((body += chunk).length > MAX_ERROR_BODY) break
    } catch {
      // The status says enough.
    }
    const headers = new Headers(response.headers as Record<string, string>)
    fail(providerFailure(parseJson(body) ?? body, { source, secrets, status: response.statusCode, headers }))
  }

  function write(text: string): void {
    ws!.send(text, () => {
      unsentBytes -= text.length
      listener.onSent()
    })
  }

  function read(data: Buffer): void {
    quietBeats = 0
    const event = JSON.parse(data.toString()) as ServerEvent
    if (typeof event?.type === 'string') listener.onEvent(event)
  }

  function dial(): void {
    ws = new WebSocket(config.url, {
      headers: config.headers,
      handshakeTimeout: HANDSHAKE_MS,
      maxPayload: MAX_EVENT_BYTES,
      perMessageDeflate: false,
      // A reader that is ready takes each event before the next, which might interrupt it.
      allowSynchronousEvents: false,
    })
    ws.on('open', () => {
      state = 'open'
      beat()
      attempt(listener.onOpen)
      waiting.splice(0).forEach(write)
      if (receipts.asked > 0) ws!.ping(String(receipts.asked))
    })
    ws.on('pong', (data) => {
      quietBeats = 0
      receipts.given = Number(data.toString()) || receipts.given
      listener.onSent()
    })
    ws.on('message', (data: Buffer) => attempt(() => read(data)))
    ws.on('unexpected-response', (_request, response) => void refuse(response))
    ws.on('error', (thrown) => failWith('network', `The connection failed: ${thrown.message}`))
    ws.on('close', (code, reason) =>
      failWith('network', `The connection closed with code ${code} ${reason.toString()}`),
    )
  }

  return {
    get isOpen() {
      return state === 'open'
    },
    get unsentBytes() {
      return unsentBytes
    },
    send(event) {
      if (state === 'closed') return
      if (unsentBytes > Math.max(MAX_UNSENT_BYTES, 2 * config.maxBufferedBytes)) {
        return failWith('network', 'The service is not taking what is sent. Write only while the sink is not paused')
      }
      const text = JSON.stringify(event)
      unsentBytes += text.length
      if (state === 'open') write(text)
      else waiting.push(text)
    },
    askForReceipt() {
      const number = ++receipts.asked
      if (state === 'open') ws!.ping(String(number))
      return () => receipts.given >= number
    },
    setPaused(isPaused) {
      if (state === 'open' && isPaused !== ws!.isPaused) ws![isPaused ? 'pause' : 'resume']()
    },
    close,
  }
}
