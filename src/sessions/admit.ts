/** What a new request adds to a session, before any model sees it. */
import type { ModelRequest } from '../core/request.ts'
import { HarnessError } from '../frames/errors.ts'
import { hasExtras } from '../frames/extras.ts'
import type { Message, ToolCall } from '../frames/messages.ts'
import { decisionsFor } from '../tools/approvals.ts'
import { awaitsAnswer, closing, isEmpty, messageEntry, type Conversation, type Stamp } from './conversation.ts'
import type { SessionEntry } from './store.ts'

const NOT_RUN = 'The call was not run: a new message came first.'

/** Adds the request to the conversation, and gives the entries to store. It throws for one that cannot follow. */
export function admit(
  conversation: Conversation,
  { messages, params }: ModelRequest,
  taken: readonly Stamp[],
): SessionEntry[] {
  const { open } = conversation
  const entries: SessionEntry[] = []
  const isDecided = (call: ToolCall): boolean => decisionsFor(call, params.decisions).length > 0
  const { messageId, replyId } = params.sessionTurn ?? {}
  const named = messages.findLastIndex(({ role }) => role === 'user')
  let isStoredStep = true

  if (replyId !== undefined) assertId(replyId, 'A replyId')
  if (messageId !== undefined) {
    assertId(messageId, 'A messageId')
    if (named < 0) refuse('The request has a messageId and no user message')
    if (messageId === replyId || taken.some((each) => each.id === messageId || each.replyId === messageId)) {
      refuse(`The id ${JSON.stringify(messageId)} is taken in this conversation`)
    }
  }

  function keep(message: Message, id?: string): void {
    if (message.content.length === 0 && !hasExtras(message)) return
    const entry = messageEntry(message, { ...(id && { id }), ...(message.role === 'assistant' && { given: true }) })
    entries.push(entry)
    conversation.add(entry)
  }

  /** A stored call that is neither answered nor pending was left by a run that died. */
  function closeInterrupted(): void {
    const waiting = new Set(conversation.pending.map(({ id }) => id))
    if (isStoredStep) keep(closing([...open.values()].filter(({ id }) => !waiting.has(id))))
    isStoredStep = false
  }

  for (const [at, message] of messages.entries()) {
    if (isEmpty(message)) refuse(`The request has an empty ${message.role} message`)
    if (message.role === 'tool') {
      const unanswered = new Set(open.keys())
      const orphan = message.content.find(({ id }) => !unanswered.delete(id))
      if (orphan) refuse(`The result for ${orphan.id} answers no call that is waiting in this session`)
    } else {
      if (conversation.pending.some(isDecided)) {
        refuse('A new message closes the pending calls, so it cannot come with a decision. Send the decision first')
      }
      closeInterrupted()
      keep(closing([...open.values()], NOT_RUN))
    }
    keep(message, at === named ? messageId : undefined)
  }
  closeInterrupted()

  if (params.decisions?.length && open.size === 0 && !awaitsAnswer(conversation.messages)) {
    refuse('No call in this session is waiting for a decision')
  }
  // Stored before a decided call runs, so that after a crash it counts as interrupted and cannot be approved again.
  if (conversation.pending.some(isDecided)) {
    entries.push({ type: 'pending', calls: conversation.pending.filter((call) => !isDecided(call)) })
  }
  return entries
}

export function assertId(id: unknown, what: string): asserts id is string {
  if (typeof id !== 'string' || id === '') refuse(`${what} must be a string that is not empty`)
}

export function refuse(message: string, kind = 'invalid_request'): never {
  throw new HarnessError({ message, source: 'history', kind, retryable: false })
}
