/** From a session's entries to the conversation that a model is sent. */
import {
  appendMessage,
  callsOf,
  type ContentBlock,
  type Message,
  type ToolCall,
  type ToolMessage,
} from '../frames/messages.ts'
import type { PendingCall } from '../frames/params.ts'
import type { History, SessionEntry } from './store.ts'

const INTERRUPTED = 'The call was interrupted before its result was saved. It may or may not have taken effect.'
const REFUSED = 'The call ended, but its result is left out: the provider refused it.'

export interface Session {
  messages: Message[]
  /** The calls that wait for a result or an approval. */
  pending: PendingCall[]
}

export interface Conversation extends Session {
  /** The calls that have no result. Those that are not pending are running, or their process died. */
  open: Map<string, ToolCall>
  /** The latest data under each name. */
  notes: Record<string, unknown>
  add(entry: SessionEntry): void
}

/** A session's conversation as it stands. It takes no lock, so it can be read during a run. */
export async function readSession(store: Pick<History, 'read'>, session: string): Promise<Session> {
  const { messages, pending } = replay(await store.read(session))
  return { messages, pending }
}

/** Whatever the entries are, each result follows its call, and only the last message's calls can be open. */
export function replay(entries: readonly SessionEntry[]): Conversation {
  const { omitted, stripped } = omissionsIn(entries)
  const conversation: Conversation = { messages: [], pending: [], open: new Map(), notes: {}, add }
  const { messages, open } = conversation

  function add(entry: SessionEntry): void {
    if (entry.type === 'message') addMessage(entry.message, entry.given)
    else if (entry.type === 'pending') conversation.pending = entry.calls
    else if (entry.type === 'note') conversation.notes = { ...conversation.notes, [entry.name]: entry.data }
    if (conversation.pending.length > 0) conversation.pending = conversation.pending.filter(({ id }) => open.has(id))
  }

  function addMessage(message: Message, isGiven = false): void {
    if (message.role === 'tool') {
      const content = message.content.filter(({ id }) => open.delete(id))
      if (content.length > 0) appendMessage(messages, { role: 'tool', content })
    } else if (!isEmpty(message)) {
      if (open.size > 0) addMessage(closing([...open.values()]))
      conversation.pending = []
      if (message.role === 'assistant' && !isGiven && endsInterrupted(messages)) messages.pop()
      messages.push(message)
      if (message.role === 'assistant') for (const call of callsOf(message)) open.set(call.id, call)
    }
  }

  entries.forEach((entry, index) => {
    if (entry.type !== 'message') return add(entry)
    const { message } = entry
    if (!omitted.has(index)) add(stripped.has(index) ? { ...entry, message: withoutAttachments(message) } : entry)
    else if (message.role === 'tool') add({ ...entry, message: closing(message.content, REFUSED) })
  })
  return conversation
}

/** The indexes of the entries that are left out, and of those whose attachments are. */
export function omissionsIn(entries: readonly SessionEntry[]): Record<'omitted' | 'stripped', Set<number>> {
  const omissions = entries.filter((entry) => entry.type === 'omit')
  return {
    omitted: new Set(omissions.flatMap(({ messages }) => messages)),
    stripped: new Set(omissions.flatMap(({ attachments }) => attachments)),
  }
}

function endsInterrupted(messages: readonly Message[]): boolean {
  const last = messages.at(-1)
  return last?.role === 'assistant' && last.interrupted === true
}

/** Many models refuse to continue a reply. So an interrupted one is asked for again, and the new one replaces it. */
export function withoutInterrupted(messages: Message[]): Message[] {
  return endsInterrupted(messages) ? messages.slice(0, -1) : messages
}

export function awaitsAnswer(messages: readonly Message[]): boolean {
  return messages.length > 0 && messages.at(-1)!.role !== 'assistant'
}

/** Error results for calls that will get no other. */
export function closing(calls: readonly Pick<ToolCall, 'id' | 'name'>[], output = INTERRUPTED): ToolMessage {
  return {
    role: 'tool',
    content: calls.map(({ id, name }) => ({ type: 'tool_result', id, name, output, isError: true })),
  }
}

export function isEmpty({ content }: Message): boolean {
  return content.every((block) => block.type === 'text' && !/\S/.test(block.text ?? ''))
}

type Block = Message['content'][number]

/** Changes each block of a message, those inside tool results too. */
function mapBlocks(message: Message, change: (block: Block) => Block): Message {
  const visit = (block: Block): Block =>
    change(
      block.type === 'tool_result' && Array.isArray(block.output)
        ? { ...block, output: block.output.map(visit) as ContentBlock[] }
        : block,
    )
  return { ...message, content: message.content.map(visit) } as Message
}

export function withoutCacheMarks(message: Message): Message {
  return mapBlocks(message, (block) => {
    const { cachePoint: _, ...rest } = block as ContentBlock
    return rest
  })
}

function isAttachment({ type }: Block): boolean {
  return !['text', 'reasoning', 'tool_call', 'tool_result'].includes(type)
}

export function hasAttachments({ content }: Message): boolean {
  return content.some((block) =>
    block.type === 'tool_result' && Array.isArray(block.output) ? block.output.some(isAttachment) : isAttachment(block),
  )
}

function withoutAttachments(message: Message): Message {
  return mapBlocks(message, (block) =>
    isAttachment(block) ? { type: 'text', text: `[The ${block.type} is left out: the provider refused it.]` } : block,
  )
}
