import { aborted, describeError, truncated } from '../frames/errors.ts'
import { abort, end, error, message, param, text } from '../frames/factories.ts'
import { isFrame, isTerminal } from '../frames/guards.ts'
import { appendMessage, toMessage, type Message, type MessageInput } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import { toResultBlock } from '../frames/tool-output.ts'
import type { Frame, FrameInput, Frames, Terminal } from '../frames/types.ts'
import { abortable, iteratorOf } from '../streams/abortable.ts'
import { handOver } from '../streams/hand-over.ts'
import { toFrames } from './compose.ts'
import type { Layer, Run, Stage } from './types.ts'

/** A whole request. Treat it as frozen: to change it, make a copy. */
export interface ModelRequest {
  messages: Message[]
  params: Params
}

/** What a person writes as a request: words, messages or frames. */
export type Prompt = string | MessageInput | Frame | readonly (string | MessageInput | Frame)[]

export function promptFrames(prompt: Prompt): Frame[] {
  return [prompt].flat().map((part) => {
    if (typeof part === 'string') return text(part)
    return isFrame(part) ? part : message(part)
  })
}

/** A request as frames again. They can be read any number of times. */
export function requestFrames({ messages, params }: ModelRequest): Frames {
  const frames: Frame[] = []
  for (const [key, value] of Object.entries(params)) if (value !== undefined) frames.push(param(key, value))
  for (const content of messages) frames.push({ type: 'MESSAGE', content })
  frames.push(end())
  return toFrames(frames)
}

export interface RequestReader {
  request: ModelRequest
  /** Frames that are no part of a request. */
  unhandled: Frame[]
  /** Takes a frame, and gives a terminal when the request is over. Anything but END means "do not answer". */
  add(frame: Frame): Terminal | undefined
}

/** Folds frames into a request. TEXT is the user's words here, even when another model wrote it. */
export function createRequestReader(): RequestReader {
  const request: ModelRequest = { messages: [], params: {} }
  const unhandled: Frame[] = []
  let words = ''

  function append(next?: Message): void {
    if (words !== '') request.messages.push({ role: 'user', content: [{ type: 'text', text: words }] })
    words = ''
    if (next) appendMessage(request.messages, next)
  }

  function read(frame: Frame): Terminal | undefined {
    switch (frame.type) {
      case 'TEXT':
        if (typeof frame.content.text !== 'string') throw new TypeError('A TEXT frame needs { text: string }')
        words += frame.content.text
        return
      case 'MESSAGE':
        append(toMessage(frame.content))
        return
      case 'PARAM':
        request.params = { ...request.params, [frame.content.key]: frame.content.value }
        return
      case 'TOOL':
        if (frame.content.phase === 'result') append({ role: 'tool', content: [toResultBlock(frame.content)] })
        return
      case 'REASONING':
        return
      case 'CANCEL':
        return abort(frame.content?.reason)
      case 'END':
      case 'ERROR':
      case 'ABORT':
        append()
        return frame
      case 'RESET':
        words = ''
        break
      case 'STEP':
        append()
        break
      default:
        if (!isFrame(frame)) throw new TypeError('A frame needs a type and a content')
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

/**
 * A stage that reads a whole request and then answers it: the start of most models and layers.
 * Frames that are no part of a request pass. A failed or cancelled request is never answered.
 */
export function answer(respond: (request: ModelRequest, run: Run | undefined) => FrameInput): Stage {
  async function* read(input: FrameInput, run: Run | undefined): AsyncGenerator<Frame, FrameInput> {
    const { request, unhandled, add } = createRequestReader()
    let terminal: Terminal | undefined
    if (typeof input === 'string') throw new TypeError('A stage takes frames. For words, give [text(words)]')
    if (Array.isArray(input)) {
      for (const frame of input as Frame[]) if ((terminal = add(frame))) break
      if (unhandled.length > 0) yield* unhandled
    } else {
      for await (const frame of abortable(input, run?.signal)) {
        if ((terminal = add(frame))) break
        if (unhandled.length > 0) yield unhandled.pop()!
      }
    }
    terminal ??= add(end())!
    if (terminal.type !== 'END') return [terminal]
    if (run?.signal?.aborted) return [aborted(run.signal)]
    const reply = respond(request, run)
    // A run's handle is also a promise, which `return` would await.
    return 'then' in reply && Symbol.asyncIterator in reply
      ? { [Symbol.asyncIterator]: () => iteratorOf(reply) }
      : reply
  }
  return (input, run) => handOver(read(input, run))
}

/** A layer that changes the request and leaves the reply alone. */
export function mapRequest(change: (request: ModelRequest) => ModelRequest): Layer {
  return (inner) => answer((request, run) => inner(requestFrames(change(request)), run))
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
