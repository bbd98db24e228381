/** From a session's entries to the conversation that a model is sent. */
import { hasExtras } from '../frames/extras.ts'
import {
  appendMessage,
  callsOf,
  type ContentBlock,
  type Message,
  type ToolCall,
  type ToolMessage,
} from '../frames/messages.ts'
import type { PendingCall } from '../frames/params.ts'
import { inSlices } from '../streams/slices.ts'
import type { MessageEntry, SessionEntry } from './store.ts'

const INTERRUPTED = 'The call was interrupted before its result was saved. It may or may not have taken effect.'
const REFUSED = 'The call ended, but its result is left out: the provider refused it.'

/** An entry can change only the last message, and needs the one before it for the order of the calls. */
const UNSETTLED = 2

export interface Session {
  messages: Message[]
  /** The calls that wait for a result or an approval. */
  pending: PendingCall[]
}

/** What is known of a message apart from its content. */
export interface Stamp extends Pick<MessageEntry, 'createdAt' | 'replyId' | 'responseId'> {
  id: string
  /** How many entries the session had before this message. */
  index: number
}

export interface Conversation extends Session {
  /** One for each message. They are kept apart, so that no model, cache key or recording gets them. */
  stamps: Stamp[]
  /** The calls that have no result. Those that are not pending are running, or their process died. */
  open: Map<string, ToolCall>
  /** The latest data under each name. */
  notes: Record<string, unknown>
  /** `index` is the place of an entry that is stored. */
  add(entry: SessionEntry, index?: number): void
}

/**
 * An empty conversation, or one that goes on from the end of another and leaves that as it is. Whatever entries are
 * added, each result follows its call, and only the last message's calls can be open.
 */
export function createConversation(from?: Conversation): Conversation {
  const messages = from?.messages.slice(-UNSETTLED) ?? []
  const stamps = from?.stamps.slice(-UNSETTLED) ?? []
  const open = new Map(from?.open)
  const conversation: Conversation = {
    messages,
    stamps,
    open,
    pending: from?.pending ?? [],
    notes: from?.notes ?? {},
    add,
  }

  function add(entry: SessionEntry, index = Infinity): void {
    if (entry.type === 'message') {
      const { createdAt, replyId, responseId } = entry
      addMessage(entry.message, { id: idOf(entry, index), createdAt, replyId, responseId, index }, entry.given)
    } else if (entry.type === 'pending') conversation.pending = entry.calls
    else if (entry.type === 'note') conversation.notes = { ...conversation.notes, [entry.name]: entry.data }
    if (conversation.pending.length > 0) conversation.pending = conversation.pending.filter(({ id }) => open.has(id))
  }

  function addMessage(message: Message, stamp: Stamp, isGiven = false): void {
    if (message.role === 'tool') {
      const content = message.content.filter(({ id }) => open.delete(id))
      if (content.length > 0) appendMessage(messages, { role: 'tool', content })
    } else if (!isEmpty(message)) {
      if (open.size > 0) addMessage(closing([...open.values()]), { ...stamp, id: `${stamp.id}-closed` })
      conversation.pending = []
      if (message.role === 'assistant' && !isGiven && endsInterrupted(messages)) {
        messages.pop()
        stamp = { ...stamp, index: stamps.pop()!.index }
      }
      messages.push(message)
      if (message.role === 'assistant') for (const call of callsOf(message)) open.set(call.id, call)
    }
    // The results of one step are one message, which has the stamp of the first.
    if (stamps.length < messages.length) stamps.push(stamp)
  }

  return conversation
}

/** The messages of a conversation and of one that went on from it. A long list is copied only once. */
export function joinMessages(start: Session, rest: Session): Message[] {
  const overlap = Math.min(UNSETTLED, start.messages.length)
  const joined = start.messages.concat(rest.messages.slice(overlap))
  for (let at = 0; at < overlap; at++) joined[start.messages.length - overlap + at] = rest.messages[at]!
  return joined
}

/** Entries are only ever appended, so an index is as stable as an id. */
export function idOf(entry: MessageEntry, index: number): string {
  return entry.id ?? `entry-${index}`
}

export function messageEntry(message: Message, more?: Partial<MessageEntry>): MessageEntry {
  return { type: 'message', message, id: crypto.randomUUID(), createdAt: Date.now(), ...more }
}

export function replay(entries: readonly SessionEntry[]): Conversation {
  const conversation = createConversation()
  for (const [index, entry] of entriesInForce(entries)) conversation.add(entry, index)
  return conversation
}

export async function replayInSlices(entries: readonly SessionEntry[]): Promise<Conversation> {
  const conversation = createConversation()
  await inSlices(entriesInForce(entries), ([index, entry]) => conversation.add(entry, index))
  return conversation
}

/** Each entry that no rewind has taken back, with its index, and less what was omitted. */
export function* entriesInForce(entries: readonly SessionEntry[]): Generator<[number, SessionEntry]> {
  const kept: number[] = []
  entries.forEach((entry, index) => {
    if (entry.type !== 'omit' || entry.rewind === undefined) kept.push(index)
    else while (kept.length > 0 && kept.at(-1)! >= entry.rewind) kept.pop()
  })
  const { omitted, stripped } = omissionsIn(kept.map((index) => entries[index]!))
  for (const index of kept) {
    const entry = entries[index]!
    if (entry.type === 'omit') continue
    if (entry.type !== 'message' || !(omitted.has(index) || stripped.has(index))) yield [index, entry]
    else if (!omitted.has(index)) yield [index, { ...entry, message: withoutAttachments(entry.message) }]
    else if (entry.message.role === 'tool')
      yield [index, { ...entry, message: closing(entry.message.content, REFUSED) }]
  }
}

/** The indexes of the entries that are left out, and of those whose attachments are. */
function omissionsIn(entries: readonly SessionEntry[]): Record<'omitted' | 'stripped', Set<number>> {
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

export function isEmpty(message: Message): boolean {
  return !hasExtras(message) && message.content.every((block) => block.type === 'text' && !/\S/.test(block.text ?? ''))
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

function withoutAttachments(message: Message): Message {
  return mapBlocks(message, (block) =>
    isAttachment(block) ? { type: 'text', text: `[The ${block.type} is left out: the provider refused it.]` } : block,
  )
}
