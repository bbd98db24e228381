import { traitsOf } from '../frames/declared.ts'
import { aborted, describeError, truncated } from '../frames/errors.ts'
import { isReplyEvent } from '../frames/extras.ts'
import { abort, end, error, message, text } from '../frames/factories.ts'
import { isFrame, isTerminal, usageOf } from '../frames/guards.ts'
import {
  appendMessage,
  toMessage,
  type ContentBlock,
  type Message,
  type MessageInput,
  type SharingOptions,
} from '../frames/messages.ts'
import { toResultBlock } from '../frames/tool-output.ts'
import type { Frame, FrameInput, Frames, Terminal } from '../frames/types.ts'
import { concatBytes, fromBase64, toBase64 } from '../platform/bytes.ts'
import { abortable, iteratorOf } from '../streams/abortable.ts'
import { handOver, whenRead } from '../streams/hand-over.ts'
import { noteRequest, underOffer } from './exchange.ts'
import { warnIfMisspelt } from './spelling.ts'
import type { Layer, Run, Stage } from './types.ts'
import { usageEvents } from './usage-frames.ts'
import { isAtHand, WholeRequest, type ModelRequest } from './whole-request.ts'

export type { ModelRequest }

/** What a person writes as a request: words, messages or frames. */
export type Prompt = string | MessageInput | Frame | readonly (string | MessageInput | Frame)[]

/** Turns words and messages into frames, which is what a stage takes. Frames pass as they are. */
export function promptFrames(prompt: Prompt): Frame[] {
  return [prompt].flat().map((part) => {
    if (typeof part === 'string') return text(part)
    return isFrame(part) ? part : message(part)
  })
}

/** A number is the index that `map` gives its callback. */
function isSharing(options: SharingOptions | number | undefined): boolean {
  return typeof options === 'object' && options.sharesMessages === true
}

/** A request as frames again. They can be read any number of times, and `answer` takes them without parsing. */
export function requestFrames(request: ModelRequest, options?: SharingOptions | number): Frames {
  return new WholeRequest(request, isSharing(options))
}

export interface RequestReader {
  request: ModelRequest
  /** Frames that are no part of a request. */
  unhandled: Frame[]
  /** Takes a frame, and gives a terminal when the request is over. Anything but END means "do not answer". */
  add(frame: Frame): Terminal | undefined
}

/** Folds frames into a request. TEXT is the user's words here, even when another model wrote it. AUDIO is their attachment. */
export function createRequestReader(): RequestReader {
  const request: ModelRequest = { messages: [], params: {} }
  const unhandled: Frame[] = []
  let words = ''
  let sounds: { mediaType: string; pieces: Uint8Array[] }[] = []
  let own: Frame[] | undefined

  function append(next?: Message): void {
    if (words !== '' || sounds.length > 0) {
      const content = sounds.map(({ mediaType, pieces }): ContentBlock => {
        return { type: 'audio', mediaType, data: toBase64(concatBytes(pieces)) }
      })
      if (words !== '') content.push({ type: 'text', text: words })
      request.messages.push({ role: 'user', content })
      words = ''
      sounds = []
    }
    if (next) appendMessage(request.messages, next)
  }

  function addSound({ data, mediaType }: Frame<'AUDIO'>['content']): void {
    if (typeof data !== 'string' || typeof mediaType !== 'string') {
      throw new TypeError('An AUDIO frame needs { data: string, mediaType: string }, with the data in base64')
    }
    if (sounds.at(-1)?.mediaType !== mediaType) sounds.push({ mediaType, pieces: [] })
    sounds.at(-1)!.pieces.push(fromBase64(data))
  }

  function ownFrames(): Frame[] {
    if (!own) request.params = { ...request.params, frames: (own = []) }
    return own
  }

  function read(frame: Frame): Terminal | undefined {
    switch (frame.type) {
      case 'TEXT':
        if (typeof frame.content.text !== 'string') throw new TypeError('A TEXT frame needs { text: string }')
        words += frame.content.text
        return
      case 'AUDIO':
        addSound(frame.content)
        return
      case 'MESSAGE':
        append(toMessage(frame.content))
        return
      case 'PARAM':
        warnIfMisspelt(frame.content.key)
        request.params = { ...request.params, [frame.content.key]: frame.content.value }
        return
      case 'TOOL':
        if (frame.content.phase === 'result') append({ role: 'tool', content: [toResultBlock(frame.content)] })
        return
      case 'REASONING':
        return
      case 'EVENT':
        if (isReplyEvent(frame)) return
        break
      case 'CANCEL':
        return abort(frame.content?.reason)
      case 'END':
      case 'ERROR':
      case 'ABORT':
        append()
        return frame
      case 'RESET':
        words = ''
        sounds = []
        break
      case 'STEP':
        append()
        break
      default:
        if (!isFrame(frame)) throw new TypeError('A frame needs a type and a content')
        if (traitsOf((frame as Frame).type)?.inRequest) return void ownFrames().push(frame)
    }
    return void unhandled.push(frame)
  }

  function add(frame: Frame): Terminal | undefined {
    try {
      return read(frame)
    } catch (thrown) {
      return error({ message: describeError(thrown), source: 'request', kind: 'invalid_request', retryable: false })
    }
  }

  return { request, unhandled, add }
}

/** Folds a request's frames into `{ messages, params }`. It throws a TypeError for a frame that is not valid. */
export function readRequest(frames: Iterable<Frame>): ModelRequest {
  const { request, add } = createRequestReader()
  for (const frame of [...frames, end()]) {
    const terminal = add(frame)
    if (terminal?.type === 'ERROR') throw new TypeError(terminal.content.message)
    if (terminal) break
  }
  return request
}

/** What an inbox gave, as a request. Each TEXT is a message of its own. */
export function readSteering(frames: readonly Frame[]): Omit<RequestReader, 'add'> {
  const reader = createRequestReader()
  for (const frame of frames) {
    reader.add(frame)
    reader.add(end())
  }
  return reader
}

/**
 * A stage that reads a whole request and then answers it: the start of most models and layers.
 * Frames that are no part of a request pass. A failed or cancelled request is never answered.
 *
 * @example
 * const counter = answer(({ messages }) => [text(`${messages.length} messages`), step('end'), end()])
 */
export function answer<Context = any>(
  respond: (request: ModelRequest, run: Run<Context> | undefined) => FrameInput,
  options?: SharingOptions | number,
): Stage<Context> {
  async function* read(input: FrameInput, run: Run<Context> | undefined): AsyncGenerator<Frame, FrameInput> {
    const { request, unhandled, add } = createRequestReader()
    let terminal: Terminal | undefined
    if (typeof input === 'string') throw new TypeError('A stage takes frames. For words, give [text(words)]')
    if (isAtHand(input)) {
      for (const frame of input) if ((terminal = add(frame))) break
      if (unhandled.length > 0) yield* unhandled
    } else {
      for await (const frame of abortable(input, run?.signal)) {
        if ((terminal = add(frame))) break
        if (unhandled.length > 0) yield unhandled.pop()!
      }
    }
    terminal ??= add(end())!
    if (terminal.type !== 'END') return [terminal]
    // The request may be the reply of another model.
    if (usageOf(terminal)) yield* usageEvents(terminal)
    return reply(request, run)
  }

  function reply(request: ModelRequest, run: Run<Context> | undefined): FrameInput {
    if (run?.signal?.aborted) return [aborted(run.signal)]
    noteRequest(run, request)
    const frames = underOffer(run, request.params, () => respond(request, run))
    if (typeof frames === 'string') {
      throw new TypeError('answer: a reply is frames. For words, give [text(words), end()]')
    }
    // A run's handle is also a promise, which `return` would await.
    return 'then' in frames && Symbol.asyncIterator in frames
      ? { [Symbol.asyncIterator]: () => iteratorOf(frames) }
      : frames
  }

  return (input, run) => {
    const request = input instanceof WholeRequest && input.read(isSharing(options))
    return request ? whenRead(() => reply(request, run)) : handOver(read(input, run))
  }
}

/** A layer that changes the request and leaves the reply alone. */
export function mapRequest(change: (request: ModelRequest) => ModelRequest, options?: SharingOptions | number): Layer {
  return (inner) => answer((request, run) => inner(requestFrames(change(request), options), run), options)
}

/**
 * Passes on a reply but for its terminal, which it returns: `const terminal = yield* forward(reply)`.
 * A reply that has none gives a `truncated` ERROR. `onFrame` sees each frame before it is passed on.
 */
export async function* forward(reply: FrameInput, onFrame?: (frame: Frame) => void): AsyncGenerator<Frame, Terminal> {
  let terminal: Terminal | undefined
  for await (const frame of reply) {
    if (isTerminal(frame)) {
      terminal ??= frame
    } else {
      onFrame?.(frame)
      yield frame
    }
  }
  return terminal ?? truncated('harness')
}
