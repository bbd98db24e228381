/** The server's end of a WebSocket: a duplex of the agent. */
import type { WebSocket } from 'ws'
import { duplex } from '../core/duplex.ts'
import { answer, requestFrames } from '../core/request.ts'
import type { Stage } from '../core/types.ts'
import { aborted, createHarnessErrorFrame, describeError, HarnessError } from '../frames/errors.ts'
import { cancel, error, message, param } from '../frames/factories.ts'
import type { MessageInput } from '../frames/messages.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import { noop, onAbort } from '../streams/signals.ts'
import { refuse, SHUTTING_DOWN, toClientError, tooLarge } from './errors.ts'
import { count, invalid, name, object, optional, parseObject, string, type Fields, type Reader } from './fields.ts'
import { CLOSE, WINDOW_FRAMES, type LinkMessage } from './link.ts'
import { CLIENT_SETTINGS } from './settings.ts'
import type { Slots } from './slots.ts'

export interface SocketOptions extends Pick<Slots, 'draining' | 'stopping'> {
  client: string | undefined
  allowedSettings: readonly string[]
  /** Bounds what the client has sent and the agent has not finished answering. */
  maxBytes: number
  /** The client reports what it has read. Otherwise only the socket's buffers hold the run back. */
  hasWindow: boolean
}

/** A frame on its way to the agent. `offset` is how many bytes the client had sent with it. */
type Received = Frame & { offset?: number }

const STEERING = new Set(['TEXT', 'MESSAGE', 'PARAM'])

/** Resolves when the last run has settled. The socket is never paused, so a CANCEL always gets through. */
export async function serveSocket(socket: WebSocket, agent: Stage, options: SocketOptions): Promise<void> {
  const { draining, stopping, maxBytes, hasWindow } = options
  const bytes = { received: 0, taken: 0, answered: 0 }
  const left = new AbortController()
  let credit = hasWindow ? WINDOW_FRAMES : Infinity
  let unreported = 0
  let wake = noop

  const send = (sent: Frame | LinkMessage, onSent?: () => void): void => socket.send(JSON.stringify(sent), onSent)

  function take({ offset = bytes.taken, ...frame }: Received): Frame {
    bytes.taken = offset
    return frame
  }

  async function* taking(input: FrameInput): AsyncGenerator<Frame> {
    for await (const frame of input) yield take(frame)
  }

  const exchange = answer((request, run) => {
    if (left.signal.aborted) return [aborted(left.signal)]
    if (draining.aborted) return [error(SHUTTING_DOWN)]
    const steering = async (last: boolean): Promise<Frame[]> =>
      (await run!.inbox!.take(last)).map(take).filter(({ type }) => STEERING.has(type))
    return agent(requestFrames(request), { ...run!, inbox: { take: steering } })
  })
  const { source, sink } = duplex((input, run) => exchange(taking(input), run))

  function report(): void {
    if (!hasWindow || sink.paused || unreported < WINDOW_FRAMES) return
    send({ link: 'read', count: unreported })
    unreported = 0
  }

  function receive(data: Buffer): void {
    const sent = parseObject(data.toString(), 'A message')
    if (sent.link === 'read') {
      credit += count(sent.count, 'count')
      return wake()
    }
    if (sent.link === 'end') {
      const failure = optional(sent.failure, 'failure', string)
      return sink.end(failure === undefined ? undefined : new Error(failure))
    }
    const frame: Received = { ...readFrame(sent, options), offset: (bytes.received += data.length) }
    if (bytes.received - bytes.answered > maxBytes) throw new HarnessError(tooLarge(maxBytes))
    sink.write(frame)
    unreported++
    report()
  }

  function leave(reason: string): void {
    left.abort(reason)
    sink.write(cancel(reason))
    sink.end()
    wake()
  }

  sink.onDrain(report)
  socket.on('message', (data: Buffer) => {
    try {
      if (!left.signal.aborted) receive(data)
    } catch (thrown) {
      send(error(toClientError(createHarnessErrorFrame(thrown).content)))
      socket.close(CLOSE.finished)
      leave('The client sent a bad message')
    }
  })
  socket.on('error', () => leave('The connection failed'))
  socket.on('close', () => leave('The client left'))
  const listeners = [onAbort(draining, () => sink.end()), onAbort(stopping, () => leave(SHUTTING_DOWN.message))]

  try {
    for await (const frame of source) {
      let isSent = false
      send(frame, () => ((isSent = true), wake()))
      credit--
      if (['END', 'ERROR', 'ABORT'].includes(frame.type)) bytes.answered = bytes.taken
      const mustWait = (): boolean => !left.signal.aborted && (!isSent || credit <= 0)
      while (mustWait()) await new Promise<void>((resolve) => (wake = resolve))
    }
    socket.close(draining.aborted ? CLOSE.shuttingDown : CLOSE.finished)
  } finally {
    listeners.forEach((stopListening) => stopListening())
  }
}

function readFrame(sent: Fields, options: SocketOptions): Frame {
  const type = name(sent.type, 'type')
  const content = object(sent.content ?? {}, 'content')
  if (type === 'PARAM') return readSetting(name(content.key, 'content.key'), content.value, options)
  if (type === 'TEXT') string(content.text, 'content.text')
  if (type !== 'MESSAGE') return { type, content } as Frame
  try {
    return message(content as unknown as MessageInput)
  } catch (thrown) {
    return invalid('content', `is not a message: ${describeError(thrown)}`)
  }
}

function readSetting(key: string, value: unknown, { client = 'local', allowedSettings }: SocketOptions): Frame {
  // A client's name has no dot, so no client can spell another's session.
  if (key === 'session') return param(key, `${client}.${name(value, key)}`)
  if (allowedSettings.includes(key)) return param(key, value)
  if (!Object.hasOwn(CLIENT_SETTINGS, key)) {
    refuse(403, 'forbidden', `The setting ${JSON.stringify(key)} is not among this server's allowedSettings.`)
  }
  return param(key, (CLIENT_SETTINGS as Record<string, Reader<unknown>>)[key]!(value, key))
}
