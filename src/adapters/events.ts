/** From the bytes of a response to the JSON of its server-sent events. */
import { createParser, type EventSourceMessage } from 'eventsource-parser'
import { parseEvent, type ToJson } from './digits.ts'
import { cutShort, failure, parseBody, providerError } from './errors.ts'
import { isFields } from './fields.ts'
import type { Decoder } from './model.ts'
import type { Reply } from './reply.ts'

const MAX_EVENT_SIZE = 16 * 1024 * 1024

/** How much is kept of a body that is not a stream. */
export const MAX_ERROR_BODY = 64 * 1024

export interface EventHandler<Event> {
  /** `name` is the `event:` line, which many servers leave out. `toJson` writes a call's arguments without rounding. */
  event(event: Event, name: string | undefined, toJson: ToJson): void
  /** The stream is over: at `[DONE]`, or at the end of the body. */
  end?(sawDone: boolean): void
}

export function decodeEvents<Event>(
  reply: Reply,
  handler: EventHandler<Event>,
  maxEventSize = MAX_EVENT_SIZE,
): Decoder<Uint8Array> {
  const utf8 = new TextDecoder()
  const tooLarge = (): Error => failure('too_large', `An event is over the limit of ${maxEventSize} characters`)
  /** The start of the body, until it has shown itself to be a stream. */
  let head: string | undefined = ''
  let hasEnded = false
  /** The lines that are no part of any event. Vertex fails in mid-stream with JSON of many such lines. */
  let stray = ''

  const parser = createParser({
    onEvent,
    maxBufferSize: maxEventSize,
    onError(problem) {
      if (problem.type === 'max-buffer-size-exceeded' && !reply.isComplete) throw tooLarge()
      // Some servers fail in mid-stream with a bare JSON line, or with an `error:` line.
      const line =
        head === undefined && !reply.isComplete && /^(?:error: ?(.*)|(\{ ?"error".*))/.exec(problem.line ?? '')
      if (line) throw providerError(parseBody(line[1] ?? line[2]!))
      if (head === undefined && stray.length < MAX_ERROR_BODY) stray += problem.line ?? ''
    },
  })

  function onEvent({ data, event: name }: EventSourceMessage): void {
    if (reply.isComplete) return
    if (data.length > maxEventSize) throw tooLarge()
    head = undefined
    let parsed: ReturnType<typeof parseEvent>
    try {
      parsed = parseEvent(data)
    } catch {
      return onText(data.trim(), name)
    }
    const [event, toJson] = parsed
    if (name === 'error') throw providerError(event)
    if (!isFields(event)) return
    const { size } = reply
    try {
      handler.event(event as Event, name, toJson)
    } catch (thrown) {
      throw thrown instanceof TypeError
        ? failure('server', `The provider sent an event of the wrong shape: ${data}`)
        : thrown
    }
    // An event that brings no text may be kept whole, so it counts whole.
    if (reply.size === size) reply.size += data.length
  }

  function onText(data: string, name: string | undefined): void {
    if (data === '[DONE]') return handler.end?.(true)
    if (name === 'error') throw providerError(data)
    // To skip a broken event would lose a part of the answer without a word.
    if (data.startsWith('{'))
      throw hasEnded ? cutShort() : failure('server', 'The provider sent an event of broken JSON')
  }

  return {
    write(bytes) {
      const text = utf8.decode(bytes, { stream: true })
      if (head !== undefined && head.length < MAX_ERROR_BODY) head += text
      parser.feed(text)
    },
    end() {
      hasEnded = true
      parser.feed('\n\n') // Not every server ends its last event.
      if (head !== undefined && /^\s*[<[{]/.test(head)) throw notAStream(parseBody(head))
      if (/^\{\s*"error"/.test(stray)) throw providerError(parseBody(stray))
      if (!reply.isComplete) handler.end?.(false)
    },
  }
}

function notAStream(body: unknown): Error {
  const [first] = [body].flat()
  if (isFields(first) && (first.error ?? first.message ?? first.detail)) return providerError(body)
  const start = typeof body === 'string' ? body : JSON.stringify(body)
  return failure('server', `The reply is not an event stream. Check the base URL. It starts: ${start}`)
}
