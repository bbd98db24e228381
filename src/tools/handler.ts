/** One call, from the model's arguments to an outcome. */
import { finishedCalls, withheldOutput } from '../core/finished-calls.ts'
import { settle } from '../core/settle.ts'
import { CALL_GRACE_MS } from '../core/stop.ts'
import { countDown, listenForWaits } from '../core/waits.ts'
import { describeError } from '../frames/errors.ts'
import { CANCELLED_OUTPUT } from '../frames/fold.ts'
import type { ToolCall } from '../frames/messages.ts'
import { mendArguments } from '../json/index.ts'
import type { Tool, ToolContext, ToolHandler, ToolOutcome } from '../parts/tool.ts'
import type { Clock } from '../streams/clock.ts'
import { onAbort } from '../streams/signals.ts'
import { decisionsFor } from './approvals.ts'
import { finalOutcome, toPlainOutput } from './output.ts'

/** A layer failed or was cut off. If the tool had finished by then, the model must not think that it has not. */
export function lostOutcome(
  call: ToolCall,
  thrown: unknown,
  { run, signal }: Pick<ToolContext, 'run' | 'signal'>,
): ToolOutcome {
  const finished = finishedCalls(run).get(call.id)
  if (!finished) return failure(thrown, signal)
  if (signal.aborted) return { ...finished, output: withheldOutput(finished.isError) }
  return { output: withheldOutput(finished.isError, describeError(thrown)), isError: true, error: thrown }
}

function failure(thrown: unknown, signal: AbortSignal): ToolOutcome {
  if (signal.aborted) return { output: CANCELLED_OUTPUT, isError: true, error: signal.reason }
  return { output: describeError(thrown) || 'The tool failed.', isError: true, error: thrown }
}

/**
 * The innermost handler: it validates, checks approval, and runs the tool under its deadline. It never rejects.
 * `explainAbsence` gives the words for a call that has no tool.
 */
export function createHandler(
  explainAbsence: (call: ToolCall, context: ToolContext) => string,
  timeoutMs: number,
  clock: Clock,
): ToolHandler {
  return async (call, { tool, ...context }) => {
    if (!tool) return refuse(explainAbsence(call, context))
    const mended = call.malformed === undefined ? { value: call.input } : mendArguments(call, tool.inputSchema)
    if (mended.problems) return refuse(`The arguments of ${call.name} ${whyUnread(mended.problems)}`)

    const { signal } = context
    const controller = new AbortController()
    const own = controller.signal
    const limit = tool.timeoutMs ?? timeoutMs
    const stopListening = onAbort(signal, () => controller.abort(signal.reason))
    const { onWait, callOff } = countDown(limit, { pauses: tool.timeoutMs === undefined, clock }, (during) => {
      controller.abort(new DOMException(`${call.name} timed out after ${limit} ms${during}.`, 'TimeoutError'))
    })
    try {
      const result = await settle(
        ({ scope }) => {
          const run = context.run && listenForWaits({ ...context.run, scope }, onWait)
          return runTool(tool, { ...call, input: mended.value }, { ...context, run, signal: own })
        },
        { ...context.run, signal: own },
        { graceMs: CALL_GRACE_MS },
      )
      return own.aborted && !result.pending
        ? late(result, own.reason, signal)
        : own.aborted
          ? failure(own.reason, signal)
          : result
    } catch (thrown) {
      return failure(own.aborted ? own.reason : thrown, signal)
    } finally {
      callOff()
      stopListening()
    }
  }
}

function whyUnread(problems: string[]): string {
  const isUnparsed = problems.every((each) => each.includes('not valid JSON'))
  return isUnparsed ? 'were not valid JSON. Call it again.' : `cannot be used:\n- ${problems.join('\n- ')}`
}

async function runTool(tool: Tool, call: ToolCall, context: ToolContext): Promise<ToolOutcome> {
  const checked = await tool.validate(call.input)
  if (checked.problems) return refuse(`Invalid arguments for ${call.name}:\n- ${checked.problems.join('\n- ')}`)

  // A call that waits on calls inside it has been approved already.
  if (!context.resumed?.children) {
    const own = decisionsFor(call, context.decisions).filter(({ path }) => !path?.length)
    const denial = own.find(({ approved }) => approved !== true)
    if (denial) return refuse(`The call was denied${denial.reason ? `: ${denial.reason}` : '.'}`)
    if ((await isApprovalNeeded(tool, checked.value, context)) && own.length === 0) {
      return { pending: { awaiting: 'approval' } }
    }
  }
  if (tool.external) return { pending: { awaiting: 'result' } }
  context.signal.throwIfAborted()
  try {
    const result = await finalOutcome(await tool.execute!(checked.value, context), context)
    if (!result.pending) finishedCalls(context.run).set(call.id, result.isError ? { isError: true } : {})
    return result
  } catch (thrown) {
    if (!context.signal.aborted) finishedCalls(context.run).set(call.id, { isError: true })
    throw thrown
  }
}

/** A rule that reads the request or the context where neither is known would see nothing, and let every call pass. */
function isApprovalNeeded({ needsApproval }: Tool, input: unknown, context: ToolContext): unknown {
  if (typeof needsApproval !== 'function') return needsApproval
  if (isRequestKnown(context)) return needsApproval(input, context)
  const get = (): never => {
    throw new Error(`The call was not run: its approval rule reads the request. ${UNKNOWN_REQUEST}`)
  }
  const unknown = { get, enumerable: false }
  return needsApproval(input, Object.defineProperties({ ...context }, { request: unknown, context: unknown }))
}

export const UNKNOWN_REQUEST =
  'In a bare pipe, runTools cannot know it: join the stages with chain(), or use withTools.'

/** False after a bare `pipe()`, which hands on no run. The context's `request` is then an empty one. */
export function isRequestKnown({ run }: ToolContext): boolean {
  return run?.scope?.exchange.request !== undefined
}

function refuse(output: string): ToolOutcome {
  return { output, isError: true }
}

/** What a tool returns after its signal fired may be partial, so it is reported beside the stop. */
function late(result: ToolOutcome & { pending?: undefined }, reason: unknown, signal: AbortSignal): ToolOutcome {
  const stop = signal.aborted ? 'The call was cancelled while it ran.' : describeError(reason)
  const { output } = toPlainOutput(result)
  const returned =
    output === ''
      ? 'It returned nothing.'
      : `It returned: ${typeof output === 'string' ? output : JSON.stringify(output)}`
  return { output: `${stop} ${returned}`, isError: true, error: reason }
}
