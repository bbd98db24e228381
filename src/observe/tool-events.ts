import type { ToolCall } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import { systemClock } from '../streams/clock.ts'
import type { ToolOutcome } from '../parts/tool.ts'
import { defined } from '../platform/defined.ts'
import type { ObservedEvent, ObserveOptions } from './events.ts'
import { snapshot } from './safe-listener.ts'

/** Reports `tool.call`, runs the call, and reports `tool.result`. The outcome or the throw is passed on. */
export async function withToolEvents(
  report: (event: ObservedEvent) => void,
  { capture = false, clock = systemClock }: ObserveOptions,
  { id, name, input }: ToolCall,
  { session, metadata }: Params,
  execute: () => Promise<ToolOutcome>,
): Promise<ToolOutcome> {
  const about = defined({ callId: id, name, session, metadata })
  const startTime = clock.now()

  function finish(fields: Partial<ObservedEvent<'tool.result'>>): void {
    const time = clock.now()
    report({ ...about, time, durationMs: time - startTime, isError: false, ...fields, type: 'tool.result' })
  }

  report({ type: 'tool.call', ...about, time: startTime, ...(capture && { input: snapshot(input) }) })
  const outcome = await execute().catch((error: unknown) => {
    finish({ isError: true, error })
    throw error
  })
  if (outcome.pending) finish({ awaiting: outcome.pending.awaiting })
  else {
    finish({
      isError: outcome.isError === true,
      ...('error' in outcome && { error: outcome.error }),
      ...(capture && { output: snapshot(outcome.output) }),
    })
  }
  return outcome
}
