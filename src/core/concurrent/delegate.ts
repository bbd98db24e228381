import { createFold, type Result } from '../../frames/fold.ts'
import type { Frame } from '../../frames/types.ts'
import { toSubAgentEvent } from '../sub-agent-events.ts'
import { toFrames } from '../compose.ts'
import { promptFrames, type Prompt } from '../request.ts'
import { supervise } from '../supervise.ts'
import type { Run, Stage } from '../types.ts'
import { beside } from './parallel.ts'

/**
 * Asks a stage something beside the conversation: `const result = yield* delegate('judge', judge, prompt, run)`.
 * Its frames leave as sub-agent events under `name`, so its usage counts and its text does not mix in.
 */
export async function* delegate(
  name: string,
  stage: Stage,
  prompt: Prompt,
  run: Run | undefined,
): AsyncGenerator<Frame, Result> {
  const request = toFrames(promptFrames(prompt))
  const fold = createFold()
  const options = { signal: run?.signal, catchErrors: true }
  for await (const frame of supervise((signal) => stage(request, beside(run, signal)), options)) {
    fold.add(frame)
    yield toSubAgentEvent(frame, name, name, stage.info)
  }
  return fold.result()
}
