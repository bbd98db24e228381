import { truncated } from './errors.ts'
import { foldExtras, hasExtras, isReplyEvent, joinExtras, type ReplyExtras } from './extras.ts'
import { usageOf } from './guards.ts'
import {
  appendMessage,
  callsOf,
  openCalls,
  textOf,
  toMessage,
  type AssistantBlock,
  type AssistantMessage,
  type Message,
  type Reasoning,
  type ToolCall,
} from './messages.ts'
import type { PendingCall } from './params.ts'
import { toResultBlock } from './tool-output.ts'
import type { ErrorContent, Frame, FrameInput, StopReason, Terminal } from './types.ts'
import { tokensOf } from './logprobs.ts'
import { addUsage, type Usage } from './usage.ts'

/** `sources`, `files` and `hosted` are those of the whole run. A citation's `start` and `end` are places in `text`. */
export interface Result extends ReplyExtras {
  /** `text`, `reasoning` and `toolCalls` are those of the last model call. */
  text: string
  reasoning: string
  toolCalls: ToolCall[]
  /** All that the run added. Its own input is not among them. */
  messages: Message[]
  usage: Usage
  reason: StopReason
  iterations: number
  /** The provider's id of the last response. It is no part of a message, so equal replies are equal messages. */
  responseId?: string
  error?: ErrorContent
  /** Why the run ended, in words: a refusal, or the reason of a guard or a cancel. */
  detail?: string
  /** The calls that wait for a result or an approval. */
  pending?: PendingCall[]
  /** A structured answer. */
  output?: unknown
}

export interface Fold {
  add(frame: Frame): void
  /** Whether there is model output that nothing has made final. */
  hasDraft(): boolean
  /** The result so far. Without a terminal it is a `truncated` error. */
  result(): Result
}

const BATCH = 256

export const CANCELLED_OUTPUT = 'The call was cancelled before it finished.'

/**
 * Turns frames into messages and a result, a frame at a time. `onMessage` is called with each message when it becomes
 * final, and with each tool result by itself.
 */
export function createFold(onMessage?: (message: Message) => void): Fold {
  const messages: Message[] = []
  let draft: AssistantBlock[] = []
  /** Text that is not yet in the draft. A string that grows by small pieces takes many times its size. */
  const pieces: string[] = []
  let events: Frame<'EVENT'>[] = []
  let last: AssistantMessage = { role: 'assistant', content: [] }
  let usage: Usage = { inputTokens: 0, outputTokens: 0 }
  let iterations = 0
  let responseId: string | undefined
  let refusal: string | undefined
  let terminal: Terminal | undefined

  function keep(message: Message): void {
    appendMessage(messages, message)
    onMessage?.(message)
  }

  function flushText(): void {
    if (pieces.length > 0) addText(draft, pieces.splice(0).join(''))
  }

  function hasDraft(): boolean {
    flushText()
    return draft.length > 0 || events.length > 0
  }

  function withExtras(message: AssistantMessage): AssistantMessage {
    return events.length > 0 ? { ...message, ...foldExtras(events, textOf(message)) } : message
  }

  function commit(message: AssistantMessage): void {
    last = withExtras(message)
    draft = []
    events = []
    iterations++
    if (isWorthKeeping(last)) keep(last)
  }

  /** A simple model may send no STEP. What follows its output then makes it final. */
  function commitDraft(): void {
    if (hasDraft()) commit({ role: 'assistant', content: draft })
  }

  /** Keeps the text that was shown and closes open calls, so that the messages stay valid. */
  function interrupt(): void {
    for (const call of openCalls(messages)) {
      keep({ role: 'tool', content: [toResultBlock({ ...call, output: CANCELLED_OUTPUT, isError: true })] })
    }
    if (hasDraft()) commit(interrupted(draft))
  }

  function add(frame: Frame): void {
    if (frame.type !== 'TEXT') addOther(frame)
    else if (pieces.push(frame.content.text) === BATCH) flushText()
  }

  function addOther(frame: Frame): void {
    flushText()
    switch (frame.type) {
      case 'REASONING':
        return addReasoning(draft, frame.content)
      case 'TOOL':
        if (frame.content.phase === 'call') {
          const { id, name, input, malformed, hosted } = frame.content
          const marks = { ...(malformed !== undefined && { malformed }), ...(hosted && { hosted }) }
          draft.push({ type: 'tool_call', id, name, input, ...marks })
        } else if (frame.content.phase === 'result') {
          commitDraft()
          keep({ role: 'tool', content: [toResultBlock(frame.content)] })
        }
        return
      case 'MESSAGE':
        if (frame.content.role === 'user') interrupt()
        else commitDraft()
        return keep(toMessage(frame.content))
      case 'EVENT':
        if (isReplyEvent(frame)) events.push(frame)
        break
      case 'STEP': {
        const logprobs = frame.content.logprobs && tokensOf(frame.content.logprobs, textOf({ content: draft }))
        responseId = frame.content.responseId
        refusal = frame.content.refusal
        commit({ role: 'assistant', content: draft, ...(logprobs && { logprobs }) })
        break
      }
      case 'RESET':
        draft = []
        events = []
        break
      case 'END':
        terminal = frame
        commitDraft()
        break
      case 'ERROR':
      case 'ABORT':
        terminal = frame
        interrupt()
        break
      default:
        if (typeof frame === 'string') throw new TypeError('A stage gave a bare string. Write text(words)')
    }
    usage = addUsage(usage, usageOf(frame))
  }

  function result(): Result {
    const reply = hasDraft() ? withExtras(interrupted(draft)) : last
    const all = hasDraft() && isWorthKeeping(reply) ? [...messages, reply] : [...messages]
    const replies = all.filter((message) => message.role === 'assistant')
    return {
      text: textOf(reply),
      reasoning: reply.content.map((block) => (block.type === 'reasoning' ? block.text : '')).join(''),
      toolCalls: callsOf(reply),
      messages: all,
      ...(responseId && { responseId }),
      ...((reply.logprobs ?? replies.some(hasExtras)) && joinExtras(replies, reply)),
      usage,
      iterations,
      ...endingOf(terminal ?? truncated('harness'), messages, refusal),
    }
  }

  return { add, result, hasDraft }
}

function isWorthKeeping(message: AssistantMessage): boolean {
  if (hasExtras(message)) return true
  return message.interrupted ? textOf(message) !== '' : message.content.length > 0
}

function addText(draft: AssistantBlock[], text: string): void {
  const open = draft.at(-1)
  if (open?.type === 'text') open.text += text
  else if (text !== '') draft.push({ type: 'text', text })
}

function addReasoning(draft: AssistantBlock[], piece: Reasoning): void {
  const open = draft.at(-1)
  if (open?.type === 'reasoning' && open.opaque === undefined) {
    Object.assign(open, piece, { text: open.text + piece.text })
  } else if (piece.text !== '' || piece.opaque !== undefined) {
    draft.push({ type: 'reasoning', ...piece })
  }
}

/** Calls that no STEP made final never run, so they are not kept. */
function interrupted(draft: AssistantBlock[]): AssistantMessage {
  const content = draft.filter(({ type }) => type !== 'tool_call').map((block) => ({ ...block }))
  return { role: 'assistant', content, interrupted: true }
}

type Ending = Pick<Result, 'reason' | 'error' | 'detail' | 'pending' | 'output'>

function endingOf({ type, content }: Terminal, messages: Message[], refusal: string | undefined): Ending {
  if (type === 'ERROR') return { reason: 'error', error: content }
  if (type === 'ABORT') {
    if (content?.error) return { reason: 'error', error: content.error }
    return { reason: 'aborted', ...(content?.reason !== undefined && { detail: content.reason }) }
  }
  const detail = content?.detail ?? refusal
  const pending = content?.pending ?? openCalls(messages).map((call) => ({ ...call, awaiting: 'result' as const }))
  return {
    reason: content?.reason ?? 'end',
    ...(detail !== undefined && { detail }),
    ...(pending.length > 0 && { pending }),
    ...(content?.output !== undefined && { output: content.output }),
  }
}

/**
 * Reads frames to their end, and gives the result: its text, messages, usage and the reason why it ended.
 *
 * @example
 * const result = await collect(model([text('Hello')]))
 * console.log(result.text, result.messages, result.usage)
 */
export async function collect(frames: FrameInput): Promise<Result> {
  const fold = createFold()
  for await (const frame of frames) fold.add(frame)
  return fold.result()
}
