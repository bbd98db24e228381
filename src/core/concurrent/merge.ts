import { aborted, truncated } from '../../frames/errors.ts'
import { end, event, step, toolResult } from '../../frames/factories.ts'
import { isProvisional, isTerminal, isToolCall, isToolResult } from '../../frames/guards.ts'
import type { ToolCall } from '../../frames/messages.ts'
import type { Frame, Frames, Terminal } from '../../frames/types.ts'
import { assertStages } from '../checks.ts'
import { answer, requestFrames } from '../request.ts'
import type { ModelInfo, Run, Stage } from '../types.ts'
import { parallel, spent, withoutUsage } from './parallel.ts'

/**
 * Gives one request to several stages at once, and passes on all their replies, then one terminal.
 * So that the messages stay valid, each model step leaves whole, with the results of its calls.
 * The first failure cancels the others.
 */
export function merge(...stages: Stage[]): Stage {
  assertStages(stages, 'merge')
  return answer(async function* (request, run) {
    let deciding: Terminal | undefined
    const tasks = stages.map((stage) => (own: Run) => wholeSteps(stage(requestFrames(request), own), stage.info))
    const until = (terminal: Terminal): boolean => terminal.type !== 'END' && (deciding ??= terminal) === terminal
    const merging = parallel(tasks, run, { until })
    for await (const frame of merging)
      yield* frame.type === 'EVENT' && frame.content.name === BATCH ? (frame.content.data as Frame[]) : [frame]
    yield run?.signal?.aborted ? aborted(run.signal) : (deciding ?? end())
  })
}

/** Carries a whole step through `parallel`, which would interleave its frames with others. */
const BATCH = 'merge.step'

async function* wholeSteps(reply: Frames, info: ModelInfo | undefined): AsyncGenerator<Frame, Terminal> {
  let held: Frame[] = []
  /** How many of the held frames a STEP has made final. */
  let final = 0
  let terminal: Terminal | undefined

  function openCalls(): ToolCall[] {
    const answered = new Set(held.filter(isToolResult).map(({ content }) => content.id))
    return held
      .filter(isToolCall)
      .map(({ content }) => content)
      .filter(({ id }) => !answered.has(id))
  }

  function release(): Frame {
    final = 0
    return event(BATCH, held.splice(0))
  }

  for await (const frame of reply) {
    if (isTerminal(frame) || frame.type === 'RESET') {
      if (frame.type !== 'END') held = held.slice(0, final)
      if (frame.type !== 'RESET') terminal = frame
      yield* spent(frame, info)
    } else if (isProvisional(frame)) held.push(frame)
    else if (frame.type === 'STEP' || isToolResult(frame)) {
      final = held.push(frame)
      if (openCalls().length === 0) yield release()
    } else yield frame
  }
  if (held.length > final) held.push(step('end'))
  held.push(...openCalls().map((call) => toolResult(call, 'The call was not run.', { isError: true })))
  if (held.length > 0) yield release()
  return withoutUsage(terminal ?? truncated('merge'))
}
