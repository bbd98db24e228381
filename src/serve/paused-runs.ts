/**
 * Approvals where the client holds the conversation. Anyone can write a conversation, so the server keeps what it
 * asked about, with the work that led to it, and resumes from its own copy, once.
 */
import type { ModelRequest } from '../core/request.ts'
import { createFold } from '../frames/fold.ts'
import { appendMessage, type Message } from '../frames/messages.ts'
import type { PendingCall } from '../frames/params.ts'
import type { Frame, Frames } from '../frames/types.ts'
import type { Memory } from './memory.ts'
import { matchReplies, notWaiting, runOfApproval, toResumption, type Replies, type SentReplies } from './replies.ts'

interface Paused {
  /** All that followed the last user message. */
  work: Message[]
  pending: PendingCall[]
}

export interface Resumable {
  id: string
  request: ModelRequest
  /** The calls that waited, and the page's replies, if the request goes on from a wait. */
  resumed?: { pending: PendingCall[]; replies: Replies }
  /** Hears the run's frames, and keeps the run if it ends with a call to approve. */
  watch(frames: Frames): AsyncGenerator<Frame>
}

/** `paused` is the client's own memory for this agent, and is absent where the client is never asked. */
export function resumable(given: ModelRequest, sent: SentReplies, paused: Memory | undefined): Resumable {
  const id = crypto.randomUUID()
  const asked = given.messages.findLastIndex(({ role }) => role === 'user') + 1
  let request = given
  let resumed: Resumable['resumed']

  // The result of a page's tool may come while an approval of the same step still waits.
  const approvalId = sent.approvals[0]?.approvalId ?? (sent.results.length > 0 ? sent.unanswered : undefined)
  const runId = runOfApproval(approvalId ?? '')
  const kept = paused?.get(runId)
  if (paused && !kept && sent.approvals.length > 0) notWaiting()
  if (paused && kept) {
    const { work, pending } = JSON.parse(kept) as Paused
    resumed = { pending, replies: matchReplies(sent, runId, pending) }
    paused.delete(runId)
    const { messages: results, decisions } = toResumption(resumed.replies, pending)
    const messages = [...given.messages.slice(0, asked), ...work]
    for (const message of results) appendMessage(messages, message)
    request = { messages, params: { ...given.params, pending, decisions } }
  }

  async function* watch(frames: Frames): AsyncGenerator<Frame> {
    const work = request.messages.slice(asked)
    const fold = paused && createFold((message) => appendMessage(work, message))
    for await (const frame of frames) {
      fold?.add(frame)
      const pending = frame.type === 'END' ? frame.content?.pending : undefined
      if (pending?.some(({ awaiting }) => awaiting === 'approval')) paused?.set(id, JSON.stringify({ work, pending }))
      yield frame
    }
  }

  return { id, request, resumed, watch }
}
