import { collect, createFold, type Result } from '../../frames/fold.ts'
import type { Frame } from '../../frames/types.ts'
import { createCallCount, type CallCount } from '../call-count.ts'
import { toFrames } from '../compose.ts'
import { openExchange } from '../exchange.ts'
import { reachedCap } from '../loop.ts'
import { promptFrames, type Prompt } from '../request.ts'
import { childRun, withScope } from '../scope.ts'
import { toSubAgentEvent } from '../sub-agent-events.ts'
import { superviseRun } from '../supervise.ts'
import type { Run, Stage } from '../types.ts'

/**
 * Runs a stage outside the conversation: `const result = yield* delegate('judge', judge, prompt, run)`.
 * Its frames leave as sub-agent events under `name`, so its usage counts and its text does not mix in.
 * Its model calls count towards the lifecycle's cap. At the cap the result has the reason `'max_iterations'`.
 */
export async function* delegate<Context = unknown>(
  name: string,
  stage: Stage<Context>,
  prompt: Prompt,
  run: Run<Context> | undefined,
): AsyncGenerator<Frame, Result> {
  const request = toFrames(promptFrames(prompt))
  const outer = run?.scope?.count
  if (outer && !run.signal.aborted && !outer.beginAside()) return collect([reachedCap()])
  const count = outer && countAside(outer)
  const child = withScope(openExchange(childRun(run), request), () => ({ count }))
  const fold = createFold()
  for await (const frame of superviseRun((own) => stage(request, own), child, { catchErrors: true })) {
    fold.add(frame)
    count?.add(frame)
    yield toSubAgentEvent(frame, name, name, stage.info)
  }
  return fold.result()
}

/** The count of a delegate, whose first call has been admitted already. */
function countAside(outer: CallCount): CallCount {
  let calls = 0
  const admit = (): boolean => ++calls === 1 || outer.beginAside()
  return createCallCount({ admit, record: () => void admit() })
}
