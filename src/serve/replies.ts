/** What a page replies to a run that waits: approvals, and the results of its own tools. */
import type { ToolCall, ToolMessage } from '../frames/messages.ts'
import type { Decision, PendingCall } from '../frames/params.ts'
import { toResultBlock } from '../frames/tool-output.ts'
import type { ToolResult } from '../frames/types.ts'
import { approve, awaitingApproval, decisionsFor, deny } from '../tools/approvals.ts'
import { refuse } from './errors.ts'

export interface Approval {
  approvalId: string
  approved: boolean
  reason?: string
}

/** As the page sent them. None is believed until it is matched with a call that waits. */
export interface SentReplies {
  /** `call` is what the page showed, where its protocol sends that back. */
  approvals: (Approval & { call?: ToolCall })[]
  results: Omit<ToolResult, 'name'>[]
  /** The id of an approval that the page still shows. */
  unanswered?: string
}

/** Each is for a call that was waiting, and `id` is that call's. */
export interface Replies {
  approvals: (Approval & { id: string })[]
  results: ToolResult[]
}

/** Models use a call's id again, so an approval is named by the run that asked for it. */
export function approvalIdOf(runId: string, place: number): string {
  return `${runId}.${place}`
}

export function runOfApproval(approvalId: string): string {
  return approvalId.replace(/\.\d+$/, '')
}

/** The calls that one approval decides, where they are a sub-agent's. */
export function callsInside(call: PendingCall): { calls: Pick<ToolCall, 'name' | 'input'>[] } | undefined {
  return call.children && { calls: awaitingApproval([call]).map(({ name, input }) => ({ name, input })) }
}

export function notWaiting(): never {
  return refuse(409, 'not_waiting', 'No call is waiting for this answer. It may have been answered already.')
}

/** Refuses an approval that the run `runId` did not ask for. A result that no call waits for is left out. */
export function matchReplies(sent: SentReplies, runId: string, pending: readonly PendingCall[]): Replies {
  const asked = new Map(pending.map((call, at) => [approvalIdOf(runId, at), call]))
  const approvals = new Map<string, Replies['approvals'][number]>()
  for (const { call: shown, ...approval } of sent.approvals) {
    const call = asked.get(approval.approvalId)
    if (call?.awaiting !== 'approval') notWaiting()
    if (shown && decisionsFor(call, [approve(shown)]).length === 0) {
      refuse(409, 'not_waiting', 'The approval is for another call or other arguments than the server asked about.')
    }
    // Of two answers to one question, a no wins.
    if (approvals.get(call.id)?.approved !== false) approvals.set(call.id, { ...approval, id: call.id })
  }
  const results = pending.flatMap(({ id, name, awaiting }) => {
    // An earlier step may have had a call with the same id.
    const result = awaiting === 'result' && sent.results.findLast((each) => each.id === id)
    return result ? [{ ...result, name }] : []
  })
  return { approvals: [...approvals.values()], results }
}

/** What resumes a run. The decisions hold the server's own copy of each call. */
export function toResumption(
  { approvals, results }: Replies,
  pending: readonly PendingCall[],
): { messages: ToolMessage[]; decisions: Decision[] } {
  const decisions = approvals.flatMap(({ id, approved, reason }) =>
    awaitingApproval(pending.filter((call) => call.id === id)).map((call) =>
      approved ? approve(call) : deny(call, reason),
    ),
  )
  return { messages: results.length > 0 ? [{ role: 'tool', content: results.map(toResultBlock) }] : [], decisions }
}
