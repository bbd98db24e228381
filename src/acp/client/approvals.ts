/** An agent's permission requests as our approvals: asked at once, or left pending for a later run. */
import {
  CALL_JUDGES,
  decisionsFor,
  LINEAGE,
  openCalls,
  PER_ATTEMPT,
  raceSignal,
  whileWaiting,
  type Approver,
  type Decision,
  type Frame,
  type ModelRequest,
  type RemoteCall,
  type Run,
  type ToolCall,
} from 'it-harness'
import type { Question } from './turn.ts'

/** What the permission rules around decide, or nothing where they leave it to a person. */
export async function rulingOn(call: RemoteCall, run: Run): Promise<boolean | undefined> {
  const effects = await Promise.all(CALL_JUDGES.get(run)?.map((judge) => judge(call)) ?? [])
  if (effects.includes('deny')) return false
  return effects.length === 0 || effects.includes('ask') ? undefined : true
}

/** Puts the question to `approver`, and says whether the call was allowed. Time limits stand still meanwhile. */
export async function* askNow(
  approver: Approver,
  call: ToolCall,
  { signal, decide }: Question,
  { request, run }: { request: ModelRequest; run: Run },
): AsyncGenerator<Frame, boolean> {
  let approved = false
  const emitted: Frame[] = []
  const emit = async (frame: Frame): Promise<void> => void emitted.push(frame)
  const context = { signal, id: call.id, request, run, context: run.scope?.context, emit, decisions: [] }
  const path = LINEAGE.get(run)?.path
  const resumes = PER_ATTEMPT.get(run)?.map(({ pause }) => pause())
  try {
    const said = await whileWaiting(run, `the approval of ${call.name}`, () =>
      raceSignal(approver({ ...call, ...(path && { path }) }, context), signal),
    )
    const answer = typeof said === 'object' ? said : { approved: said }
    approved = answer.approved === true
    decide({ ...answer, approved })
  } catch (thrown) {
    if (!signal.aborted) throw thrown
  } finally {
    resumes?.forEach((resume) => resume())
  }
  yield* emitted
  return approved
}

/** The ids of the calls that a request with no new message may be resuming. */
export function resumedIds({ messages, params }: ModelRequest): string[] {
  return [...openCalls(messages), ...(params.pending ?? []), ...(params.decisions ?? [])].map(({ id }) => id)
}

/** A stage such as `redact` may have changed the input that the caller saw, and decided on. Any no outweighs a yes. */
export function decisionOn(call: ToolCall, { messages, params }: ModelRequest): Decision | undefined {
  const forms = [call, ...openCalls(messages), ...(params.pending ?? [])].filter(({ id }) => id === call.id)
  const decisions = forms.flatMap((form) => decisionsFor(form, params.decisions))
  return decisions.find(({ approved }) => approved !== true) ?? decisions[0]
}
