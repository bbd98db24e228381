import { answer, requestFrames } from '../core/request.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Stage } from '../core/types.ts'
import { createFold } from '../frames/fold.ts'
import type { ErrorContent, Frame } from '../frames/types.ts'
import { toWritable } from '../frames/writable.ts'
import { CLIENT } from '../parts/scope-keys.ts'
import type { RestoreTurns } from './hidden-turns.ts'
import { confineToolChoice } from './settings.ts'
import { unrepeatable, watchToolUse, type ToolUse } from './tool-use.ts'
import { failureOf, withoutInternals, withoutWork } from './views.ts'

export interface Audience {
  /** The name under which the agent is served. */
  model: string
  client: string | undefined
  showWork: boolean
  restoreTurns: RestoreTurns
  onError(error: ErrorContent): void
  /** Hears of each run as it starts. */
  onRun?(toolUse: ToolUse): void
}

/** An agent as one client gets it, whatever the protocol. */
export function servedAgent(agent: Stage, { model, client, showWork, restoreTurns, onError, onRun }: Audience): Stage {
  return answer(async function* (request, run) {
    const params = { ...confineToolChoice(request.params), client }
    // Only a client with tools of its own comes back in the middle of a turn.
    const fold = params.tools && !showWork ? createFold() : undefined
    const { messages, remember } = restoreTurns([model, client, request.params.session], request.messages)
    const toolUse = watchToolUse(params)
    onRun?.(toolUse)

    let previous: Frame | undefined

    function watch(frame: Frame): void {
      toolUse.watch(frame)
      fold?.add(frame)
      // A protocol that cannot take text back stops the run at its retry.
      const unretried = frame.type === 'ABORT' && previous?.type === 'RESET' ? previous.content?.error : undefined
      const failure = failureOf(frame) ?? unretried
      previous = frame
      if (failure) onError(failure)
    }

    const frames = superviseRun((own) => agent(requestFrames({ messages, params }), own), CLIENT.provide(run, client), {
      catchErrors: true,
      onFrame: watch,
    })
    const told = withoutInternals(frames)
    for await (const frame of showWork ? told : withoutWork(told, params.tools)) {
      if (fold && frame.type === 'END' && frame.content.pending) remember(frame.content.pending, fold.result().messages)
      if (frame.type === 'EVENT') yield toWritable(frame)
      else yield toolUse.hasBegun ? unrepeatable(frame) : frame
    }
  })
}
