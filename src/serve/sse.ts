/** Objects as server-sent events. */
import { createHarnessErrorFrame } from '../frames/errors.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { chatEncoding } from '../wire/chat.ts'
import { dataEvent, DONE_EVENT } from '../wire/reply.ts'
import { isClientError, type ClientError } from './errors.ts'

export interface SseOptions {
  headers?: Record<string, string>
  /** Ends with `data: [DONE]`, as OpenAI's and the AI SDK's streams do. */
  done?: boolean
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

const encoder = new TextEncoder()
const SSE_HEADERS = { 'content-type': 'text/event-stream', 'cache-control': 'no-cache', 'x-accel-buffering': 'no' }

/** Proxies and clients give up on a silent response, some after 30 seconds, and an agent's tools can take longer. */
const HEARTBEAT_MS = 20_000

/**
 * Sends each object as one server-sent event, as fast as the client reads, and a comment after each long silence.
 * It waits for the first of these, and rejects if the stream fails sooner, while a status can still be chosen.
 */
export async function toSseResponse(events: ReadableStream<object>, options: SseOptions = {}): Promise<Response> {
  const last = options.done ? DONE_EVENT : ''
  const encodeFailure = (error: ClientError): string => dataEvent(chatEncoding.error(error)) + last
  return sendEvents(events, { ...options, encode: dataEvent, encodeFailure, last })
}

interface EventFormat<Item> extends Omit<SseOptions, 'done'> {
  encode(item: Item): string
  /** For a refusal of the server's that comes too late to be a status. */
  encodeFailure(error: ClientError): string
  /** Follows the last item. */
  last?: string
}

/** `toSseResponse` for any format of events. */
export async function sendEvents<Item>(events: ReadableStream<Item>, options: EventFormat<Item>): Promise<Response> {
  const { encode, encodeFailure, last, clock = systemClock } = options
  const reader = events.getReader()
  let reading: ReturnType<typeof reader.read> | undefined

  /** The next thing to send, or nothing at the end. */
  async function next(): Promise<string | undefined> {
    let callOff = noop
    const silence = new Promise<void>((resolve) => (callOff = clock.after(HEARTBEAT_MS, resolve)))
    const read = await Promise.race([(reading ??= reader.read()), silence]).finally(() => callOff())
    if (!read) return ': keep-alive\n\n'
    reading = undefined
    return read.done ? undefined : encode(read.value)
  }

  function send(controller: ReadableStreamDefaultController<Uint8Array>, text: string | undefined): void {
    if (text !== undefined) return controller.enqueue(encoder.encode(text))
    if (last) controller.enqueue(encoder.encode(last))
    controller.close()
  }

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    try {
      send(controller, await next())
    } catch (thrown) {
      const { content } = createHarnessErrorFrame(thrown)
      if (!isClientError(content)) throw thrown
      send(controller, encodeFailure(content))
      controller.close()
    }
  }

  const first = await next()
  const body = new ReadableStream<Uint8Array>(
    { start: (controller) => send(controller, first), pull, cancel: (reason) => reader.cancel(reason) },
    { highWaterMark: 0 },
  )
  return new Response(body, { headers: { ...SSE_HEADERS, ...options.headers } })
}
