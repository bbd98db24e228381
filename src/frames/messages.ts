/** Messages: the conversation as plain data, in one shape for every provider. */
import { scanMessages } from './derived.ts'
import type { ReplyExtras } from './extras.ts'

export interface TextBlock {
  type: 'text'
  text: string
  /** Asks the provider to cache the prompt up to and including this block. */
  cachePoint?: boolean
  /** How long that cache entry lives, such as `1h`. The `cacheTtl` setting by default. */
  cacheTtl?: string
  /** A layer added it to the request, and it is no part of the conversation. A summary leaves it out. */
  reminder?: boolean
}

/** An attachment. Exactly one of `data` (base64), `url`, `text` and `fileId` holds it. */
export interface MediaBlock {
  type: 'image' | 'document' | 'audio' | 'video'
  mediaType?: string
  data?: string
  url?: string
  text?: string
  /** The id of a file that was uploaded to the provider. For Gemini, its URI. */
  fileId?: string
  name?: string
  /** Asks Anthropic to cite this document. */
  citations?: boolean
  cachePoint?: boolean
  cacheTtl?: string
}

export type ContentBlock = TextBlock | MediaBlock

/** Who made a piece of opaque data. Only the same provider gets it back. */
export interface Origin {
  provider: string
  model: string
}

export interface Reasoning {
  text: string
  /**
   * Provider data that must go back unchanged: a signature, encrypted reasoning, a server-tool block.
   * It closes the reasoning before it, and stands alone (with empty text) where there is none.
   */
  opaque?: unknown
  origin?: Origin
}

export interface ToolCall {
  id: string
  name: string
  input: unknown
  /** The arguments as the model wrote them, when they were not JSON. Such a call never runs. */
  malformed?: string
  /** It runs on the model's side, which only waits for a decision about it. No stage here runs it. */
  hosted?: true
}

export interface ReasoningBlock extends Reasoning {
  type: 'reasoning'
}

export interface ToolCallBlock extends ToolCall {
  type: 'tool_call'
}

/** A tool's result as the model sees it. */
export interface ToolResultBlock {
  type: 'tool_result'
  id: string
  name: string
  output: string | ContentBlock[]
  isError?: boolean
  cachePoint?: boolean
}

export type AssistantBlock = TextBlock | ReasoningBlock | ToolCallBlock

export interface UserMessage {
  role: 'user'
  content: ContentBlock[]
}

export interface AssistantMessage extends ReplyExtras {
  role: 'assistant'
  content: AssistantBlock[]
  /** The model was stopped while writing this. Only its text is sent back. */
  interrupted?: boolean
}

export interface ToolMessage {
  role: 'tool'
  content: ToolResultBlock[]
}

export type Message = UserMessage | AssistantMessage | ToolMessage

/** A message as it is convenient to write: a string stands for one text block. */
export type MessageInput = Message | { role: 'user' | 'assistant'; content: string }

const ROLES = new Set<unknown>(['user', 'assistant', 'tool'])

const hasType = (block: { type?: unknown } | undefined): boolean => typeof block?.type === 'string'

/** Gives the full form of a message, and throws a TypeError for anything that is not one. */
export function toMessage(input: MessageInput): Message {
  if (!ROLES.has(input?.role)) {
    throw new TypeError(
      `A message's role must be user, assistant or tool, not ${JSON.stringify(input?.role)}. ` +
        'A system prompt is the "system" setting.',
    )
  }
  const { role, content } = input
  if (typeof content === 'string' && role !== 'tool') {
    return { ...input, role, content: [{ type: 'text', text: content }] }
  }
  if (!Array.isArray(content) || !content.every(hasType)) {
    throw new TypeError(`The content of a ${role} message must be an array of blocks, each with a type`)
  }
  return input as Message
}

/** Whether each message has its full form, and adjacent tool results are one message: all that reading a request sees to. */
export const isNormalForm = scanMessages(
  true,
  (isSoFar, message, previous) =>
    isSoFar &&
    ROLES.has(message?.role) &&
    Array.isArray(message.content) &&
    message.content.every(hasType) &&
    !(message.role === 'tool' && previous?.role === 'tool'),
)

/** The text blocks of a message, joined. */
export function textOf(message: { content: readonly Message['content'][number][] }): string {
  let text = ''
  for (const block of message.content) if (block.type === 'text') text += block.text
  return text
}

/** The tool calls in an assistant message. */
export function callsOf(message: AssistantMessage): ToolCall[] {
  return message.content.filter((block) => block.type === 'tool_call').map(({ type: _, ...call }) => call)
}

/** The calls of the last assistant message that no later message answers. */
export function openCalls(messages: readonly Message[]): ToolCall[] {
  const answered = new Set<string>()
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index]!
    if (message.role === 'assistant') return callsOf(message).filter(({ id }) => !answered.has(id))
    if (message.role === 'tool') for (const { id } of message.content) answered.add(id)
  }
  return []
}

/** Appends to a conversation. Adjacent tool results become one message, in the order of their calls. */
export function appendMessage(messages: Message[], message: Message): void {
  const last = messages.at(-1)
  if (message.role !== 'tool' || last?.role !== 'tool') {
    messages.push(message)
    return
  }
  const order = callOrder(messages.at(-2))
  const rank = ({ id }: ToolResultBlock): number => order.get(id) ?? order.size
  const content = last.content.concat(message.content).sort((a, b) => rank(a) - rank(b))
  messages[messages.length - 1] = { role: 'tool', content }
}

const orders = new WeakMap<Message, Map<string, number>>()

/** Made once for a message, since each of its results asks for it. */
function callOrder(caller: Message | undefined): Map<string, number> {
  if (caller?.role !== 'assistant') return new Map()
  if (!orders.has(caller)) orders.set(caller, new Map(callsOf(caller).map(({ id }, at) => [id, at])))
  return orders.get(caller)!
}

export interface SharingOptions {
  /**
   * The list of messages is not copied, so you must never change it. That counts in a session of thousands of turns.
   * False by default.
   */
  sharesMessages?: boolean
}

/** Whether the message after each one with calls holds all their results. */
const areCallsAnswered = scanMessages(true, (isSoFar, message, previous) => {
  if (!isSoFar || (previous?.role === 'tool' && message.role === 'tool')) return false
  return (
    previous?.role !== 'assistant' || openCalls(message.role === 'tool' ? [previous, message] : [previous]).length === 0
  )
})

/** Gives an error result to each call that the conversation moved on from. Calls at its very end stay open. */
export function closeAbandonedCalls(
  messages: readonly Message[],
  output: string,
  { sharesMessages }: SharingOptions = {},
): Message[] {
  if (areCallsAnswered(messages)) return sharesMessages ? (messages as Message[]) : messages.slice()
  const closed: Message[] = []
  for (const message of messages) {
    if (message.role !== 'tool' && closed.at(-1)?.role !== 'user') {
      const content = openCalls(closed).map(({ id, name }) => ({
        type: 'tool_result',
        id,
        name,
        output,
        isError: true,
      }))
      if (content.length > 0) appendMessage(closed, { role: 'tool', content } as ToolMessage)
    }
    appendMessage(closed, message)
  }
  return closed
}

/** The type of block that holds a file of this media type. */
export function mediaKind(mediaType: string): MediaBlock['type'] {
  return (/^(image|audio|video)(\/|$)/.exec(mediaType)?.[1] as MediaBlock['type'] | undefined) ?? 'document'
}
