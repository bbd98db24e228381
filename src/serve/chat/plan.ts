/** From what a page sent to the run that it asks for. The page's copy of the conversation is never used. */
import type { ModelRequest } from '../../core/request.ts'
import type { Params } from '../../frames/params.ts'
import { isDeepEqual } from '../../platform/equal.ts'
import type { Transcript } from '../../sessions/read-session.ts'
import { refuse } from '../errors.ts'
import { matchReplies, notWaiting, toResumption, type SentReplies } from '../replies.ts'
import type { UIMessage } from '../ui/types.ts'
import { lastRun, terminalOf, type ChatLog, type RunStart } from './log.ts'
import { askedTogether, questionId, toQuestion, withoutBlanks } from './questions.ts'

/** A page's request, whatever its protocol. */
export interface Sent {
  /** The user messages that its conversation ends with. */
  messages: UIMessage[]
  /** It wants a new answer to the last of them, even if that is unchanged. */
  regenerates: boolean
  replies: SentReplies
  /** The id of the assistant's message that they are in, where the protocol says. */
  answers?: string
  /** It only wants to see the chat. */
  isLooking?: boolean
  settings?: Pick<Params, 'tools' | 'systemSuffix'>
}

export type Plan = Pick<RunStart, 'messages' | 'replies' | 'replaces'>

/** Gives nothing if the page has nothing new, as when it repeats a request. */
export function planRun(log: ChatLog, sent: Sent): Plan | undefined {
  const asked = planMessages(log, sent)
  const { approvals } = sent.replies
  if (asked && approvals.some(({ approved }) => approved)) {
    refuse(400, 'invalid_request', 'A new message closes the calls that wait, so it cannot come with an approval.')
  }
  if (asked) return asked
  if (sent.answers !== undefined && sent.answers !== log.exchanges.at(-1)?.id) notWaiting()

  const run = lastRun(log)
  const terminal = terminalOf(run)
  if (run && terminal?.type === 'END' && terminal.content?.pending) {
    const replies = matchReplies(sent.replies, run.id, terminal.content.pending)
    return replies.approvals.length + replies.results.length > 0 ? { replies } : undefined
  }
  if (approvals.length > 0) notWaiting()
  // After a failure the run goes on from what it had done, so no tool runs again.
  return terminal?.type === 'ERROR' && !sent.isLooking ? {} : undefined
}

function planMessages({ exchanges }: ChatLog, { messages, regenerates }: Sent): Plan | undefined {
  const homes = new Map(exchanges.flatMap((exchange) => exchange.messages.map(({ id }) => [id, exchange])))
  const last = messages.at(-1)
  if (!last) return undefined
  const exchange = homes.get(last.id)
  // There are several where the request that brought an earlier one never arrived.
  if (!exchange) return { messages: messages.slice(messages.findLastIndex(({ id }) => homes.has(id)) + 1) }
  const at = exchange.messages.findIndex(({ id }) => id === last.id)
  const known = exchange.messages[at]!
  const isSame = isDeepEqual(withoutBlanks(known).parts, last.parts)
  if (isSame && !regenerates) return undefined
  // The notice that stands for lost words must not become a question.
  const asked = isSame ? { ...last, parts: known.parts } : last
  return { messages: [...exchange.messages.slice(0, at), asked], replaces: exchange.id }
}

/**
 * The request for the log's last run. It goes by what the agent's session holds, which is behind the log if an
 * earlier run failed before it had stored its question or its rewind.
 */
export function requestFor(log: ChatLog, { messages: stored, pending }: Transcript): ModelRequest {
  const exchange = log.exchanges.at(-1)!
  const messageId = questionId(exchange.id)
  const ids = new Set(stored.map(({ id }) => id))
  if (ids.has(messageId)) {
    const { messages, decisions } = toResumption(lastRun(log)!.replies ?? { approvals: [], results: [] }, pending)
    return { messages, params: { sessionTurn: { replyId: exchange.id }, ...(decisions.length > 0 && { decisions }) } }
  }
  const dropped = new Set([...log.dropped].map(questionId))
  const before = stored.find(({ id }) => dropped.has(id))?.id
  const asked = askedTogether(log.exchanges, log.exchanges.length - 1, ids)
  const question = toQuestion(asked.flatMap(({ messages }) => messages))
  if (question.content.length === 0) refuse(409, 'conflict', 'The message was not kept. Please send it again.')
  const sessionTurn = { messageId, replyId: exchange.id, ...(before && { rewind: { before } }) }
  return { messages: [question], params: { sessionTurn } }
}
