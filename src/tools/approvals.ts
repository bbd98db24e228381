import { scopeKey } from '../core/scope.ts'
import { whileWaiting } from '../core/waits.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { Decision, PendingCall } from '../frames/params.ts'
import type { CallJudge, ToolContext, ToolLayer } from '../parts/tool.ts'
import { isDeepEqual } from '../platform/equal.ts'

/** A call that waits for a decision. `path` holds the ids of the sub-agent calls that lead to it. */
export type ApprovalRequest = ToolCall & { path?: string[] }

/** Says yes or no. A reason for a no reaches the model. */
export type Approver<Context = any> = (
  call: ApprovalRequest,
  context: ToolContext<Context>,
) => ApproverAnswer | Promise<ApproverAnswer>

export type ApproverAnswer = boolean | Pick<Decision, 'approved' | 'reason' | 'always'>

/** Who decides for a stage that runs its tools elsewhere, where no tool layer sees them. An agent provides its `approve`. */
export const APPROVER = scopeKey<Approver>('approver')

/** The rules for such a stage. `withTools` provides the `judge` of each of its layers. */
export const CALL_JUDGES = scopeKey<readonly CallJudge[]>('call judges')

/** The calls among `pending` that wait for a decision, those inside sub-agents included. */
export function awaitingApproval(pending: readonly PendingCall[] = []): ApprovalRequest[] {
  return pending.flatMap(({ id, name, input, awaiting, children }): ApprovalRequest[] => {
    if (!children) return awaiting === 'approval' ? [{ id, name, input }] : []
    return awaitingApproval(children).map((inner) => ({ ...inner, path: [id, ...(inner.path ?? [])] }))
  })
}

/**
 * The decision to approve a pending call, for a run's `decisions`. With `always`, a permissions layer allows such calls
 * for the rest of the session.
 */
export function approve(call: ApprovalRequest, options?: Pick<Decision, 'always'>): Decision
/** As the callback of `map`. */
export function approve(call: ApprovalRequest, index: number): Decision
export function approve(
  { id, name, input, path }: ApprovalRequest,
  options?: Pick<Decision, 'always'> | number,
): Decision {
  const always = typeof options === 'object' && options.always
  return { id, name, input, approved: true, ...(always && { always }), ...(path && { path }) }
}

/** The decision to deny a pending call, for a run's `decisions`. The reason reaches the model. */
export function deny(call: ApprovalRequest, reason?: string): Decision {
  return { ...approve(call), approved: false, ...(reason !== undefined && { reason }) }
}

/** The decisions about a call or about calls inside it. One for other arguments is not about it. */
export function decisionsFor(call: ToolCall, decisions: readonly Decision[] = []): Decision[] {
  return decisions.filter(({ id, name, input, path }) =>
    path?.length ? path[0] === call.id : id === call.id && name === call.name && isSameJson(input, call.input),
  )
}

/** A decision may have been stored, and JSON has no -0 or Infinity. */
function isSameJson(...values: [unknown, unknown]): boolean {
  const [a, b] = JSON.parse(JSON.stringify(values)) as unknown[]
  return isDeepEqual(a, b)
}

/** Asks at once for each approval, so that the run does not end with the call pending. */
export function askApproval<Context = any>(approver: Approver<Context>): ToolLayer<Context> {
  return (next) => async (call, context) => {
    let result = await next(call, context)
    while (result.pending) {
      const resumed = { ...call, ...result.pending }
      const decisions: Decision[] = []
      for (const request of awaitingApproval([resumed])) {
        const waiting = `the approval of ${request.name}`
        const said = await whileWaiting(context.run, waiting, async () =>
          approver(request, context as ToolContext<Context>),
        )
        const answer = typeof said === 'object' ? said : { approved: said }
        decisions.push(answer.approved === true ? approve(request, answer) : deny(request, answer.reason))
      }
      if (decisions.length === 0) break
      result = await next(call, { ...context, resumed, decisions })
    }
    return result
  }
}
