/** From what a page sent to the run that it asks for. The page's copy of the conversation is never used. */
import type { ModelRequest } from '../../core/request.ts'
import type { Message } from '../../frames/messages.ts'
import type { Params } from '../../frames/params.ts'
import { isDeepEqual } from '../../platform/equal.ts'
import type { Transcript } from '../../sessions/read-session.ts'
import { refuse } from '../errors.ts'
import { matchReplies, notWaiting, toResumption, type SentReplies } from '../replies.ts'
import { readUserParts } from '../ui/read.ts'
import type { UIMessage } from '../ui/types.ts'
import { lastRun, terminalOf, type ChatLog, type Exchange, type RunStart } from './log.ts'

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
  if (!regenerates && isDeepEqual(exchange.messages[at]!.parts, last.parts)) return undefined
  return { messages: [...exchange.messages.slice(0, at), last], replaces: exchange.id }
}

/** The id, in the agent's session, of the user message that began an exchange. */
const questionId = (exchange: string): string => `${exchange}-question`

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
  // A question that was stopped before it was stored is still on the page. One that a guard refused must not follow.
  const isUnheard = ({ id, runs }: Exchange): boolean =>
    !ids.has(questionId(id)) && terminalOf(runs[0])?.type === 'ABORT'
  const asked = log.exchanges.slice(log.exchanges.slice(0, -1).findLastIndex((each) => !isUnheard(each)) + 1)
  const parts = asked.flatMap(({ messages }) => messages.flatMap((message) => message.parts))
  const question: Message = { role: 'user', content: readUserParts(parts, 'parts') }
  const sessionTurn = { messageId, replyId: exchange.id, ...(before && { rewind: { before } }) }
  return { messages: [question], params: { sessionTurn } }
}
