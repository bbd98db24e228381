/** One call, from the model's arguments to an outcome. */
import { describeError } from '../frames/errors.ts'
import { CANCELLED_OUTPUT } from '../frames/fold.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { Clock } from '../streams/clock.ts'
import { onAbort, raceSignal } from '../streams/signals.ts'
import { decisionsFor } from './approvals.ts'
import type { Tool, ToolContext, ToolHandler, ToolOutcome } from '../parts/tool.ts'
import { toOutcome } from './tool.ts'

/** How long a cancelled tool has to return, in real time. */
export const TOOL_GRACE_MS = 100

export function failure(thrown: unknown, signal: AbortSignal): ToolOutcome {
  if (signal.aborted) return { output: CANCELLED_OUTPUT, isError: true, error: signal.reason }
  return { output: describeError(thrown) || 'The tool failed.', isError: true, error: thrown }
}

/** The innermost handler: it validates, checks approval, and runs the tool under its deadline. It never rejects. */
export function createHandler(names: string[], timeoutMs: number, clock: Clock): ToolHandler {
  return async (call, { tool, ...context }) => {
    if (!tool) return refuse(`There is no tool named ${call.name}. The tools are: ${names.join(', ') || 'none'}.`)
    if (call.malformed !== undefined) return refuse(`The arguments of ${call.name} were not valid JSON. Call it again.`)

    const { signal } = context
    const controller = new AbortController()
    const limit = tool.timeoutMs ?? timeoutMs
    const stopListening = onAbort(signal, () => controller.abort(signal.reason))
    const callOff = clock.after(limit, () => {
      controller.abort(new DOMException(`${call.name} timed out after ${limit} ms.`, 'TimeoutError'))
    })
    try {
      const running = run(tool, call, { ...context, signal: controller.signal })
      const result = await raceSignal(running, controller.signal, TOOL_GRACE_MS)
      return controller.signal.aborted ? late(failure(controller.signal.reason, signal), result) : result
    } catch (thrown) {
      return failure(controller.signal.aborted ? controller.signal.reason : thrown, signal)
    } finally {
      callOff()
      stopListening()
    }
  }
}

async function run(tool: Tool, call: ToolCall, context: ToolContext): Promise<ToolOutcome> {
  const checked = await tool.validate(call.input)
  if (checked.problems) return refuse(`Invalid arguments for ${call.name}:\n- ${checked.problems.join('\n- ')}`)

  // A call that waits on calls inside it has been approved already.
  if (!context.resumed?.children) {
    const own = decisionsFor(call, context.decisions).filter(({ path }) => !path?.length)
    const denial = own.find(({ approved }) => approved !== true)
    if (denial) return refuse(`The call was denied${denial.reason ? `: ${denial.reason}` : '.'}`)
    const { needsApproval } = tool
    const isNeeded = typeof needsApproval === 'function' ? await needsApproval(checked.value, context) : needsApproval
    if (isNeeded && own.length === 0) return { pending: { awaiting: 'approval' } }
  }
  if (tool.external) return { pending: { awaiting: 'result' } }
  context.signal.throwIfAborted()
  return toOutcome(await tool.execute!(checked.value, context))
}

function refuse(output: string): ToolOutcome {
  return { output, isError: true }
}

/** What a tool returns after its signal fired may be partial, so it is reported beside the stop. */
function late(stop: ToolOutcome, result: ToolOutcome): ToolOutcome {
  if (stop.pending || result.pending || result.output === undefined || result.output === '') return stop
  const returned = typeof result.output === 'string' ? result.output : JSON.stringify(result.output)
  return { ...stop, output: `${stop.output as string} It returned: ${returned}` }
}
