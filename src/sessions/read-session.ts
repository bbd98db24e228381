import type { Message } from '../frames/messages.ts'
import type { PendingCall } from '../frames/params.ts'
import { withoutRefused } from '../layers/recovery/memory.ts'
import { replayInSlices, type Session } from './conversation.ts'
import type { History } from './store.ts'

export interface StoredMessage {
  /** It never changes, and a fork keeps it. */
  id: string
  /** Milliseconds since the epoch. Absent from what release 0.1.0 stored. */
  createdAt?: number
  /** The `sessionTurn.replyId` of the run that added the message. */
  replyId?: string
  /** The provider's id of the response that this message is. */
  responseId?: string
  message: Message
}

export interface Transcript {
  messages: StoredMessage[]
  /** The calls that wait for a result or an approval. */
  pending: PendingCall[]
  /** The latest data of each note, by name. */
  notes: Record<string, unknown>
}

/**
 * A session's messages and pending calls, without what its provider has refused. It takes no lock, so it can be read
 * during a run.
 */
export async function readSession(store: Pick<History, 'read'>, session: string): Promise<Session> {
  const { messages, pending, notes } = await replayInSlices(await store.read(session))
  return { messages: withoutRefused(messages, notes), pending }
}

/**
 * A session's conversation as it was said, with the id and time of each message. It takes no lock.
 *
 * @example
 * const { messages } = await readTranscript(sessions, 'thread-1')
 * const question = messages.findLast(({ message }) => message.role === 'user')!
 * await rewindSession(sessions, 'thread-1', { before: question.id })
 */
export async function readTranscript(store: Pick<History, 'read'>, session: string): Promise<Transcript> {
  const { messages, stamps, pending, notes } = await replayInSlices(await store.read(session))
  const stored = stamps.map(({ id, createdAt, replyId, responseId }, at) => ({
    id,
    ...(createdAt !== undefined && { createdAt }),
    ...(replyId !== undefined && { replyId }),
    ...(responseId !== undefined && { responseId }),
    message: messages[at]!,
  }))
  return { messages: stored, pending, notes }
}
