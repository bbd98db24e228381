import { isTerminal } from '../frames/guards.ts'
import type { Terminal } from '../frames/types.ts'
import { errorIn } from './model-steps.ts'
import type { TracedRun } from './runs.ts'
import type { Moment } from './trace-file.ts'
import type { Status } from './view.ts'
import { asText } from './format.ts'

export interface Outcome extends Moment {
  status: Status
  /** The error's message, or why it stopped. */
  problem?: string
}

/** How the run ended, by the last that its last lane saw. */
export function outcomeOf({ spans, output: frames, exit }: TracedRun): Outcome {
  const span = spans.findLast(({ lane, kind }) => lane === exit && (kind !== 'tool' || exit === 'tools'))
  const terminal = frames.findLast(({ frame, order }) => isTerminal(frame) && order > (span?.opened.order ?? 0))
  const ending = terminal && { at: terminal.at, order: terminal.order, ...endingOf(terminal.frame as Terminal) }
  const moments = [frames.at(-1), ...spans.map(({ opened, closed, frames }) => closed ?? frames.at(-1) ?? opened)]
  const latest = moments.reduce((a, b) => (a && b && a.order > b.order ? a : (b ?? a)))!
  const last = { at: latest.at, order: latest.order + 0.5 }

  if (span?.status === 'failed' && ending?.status !== 'failed') {
    return { ...last, status: 'failed', problem: span.error ?? 'Something threw. The trace does not have its message.' }
  }
  if (ending) return ending
  if (span?.cancelled) return { ...last, status: 'cancelled', problem: 'The run was stopped before its last frame' }
  if (span?.closed) return { ...last, status: 'ok' }
  return {
    ...last,
    status: 'unfinished',
    problem: 'The trace ends here: the run is still going, or its process was killed',
  }
}

export function endingOf(terminal: Terminal): Pick<Outcome, 'status' | 'problem'> {
  const { type, content } = terminal
  const error = errorIn(terminal)
  if (error) return { status: 'failed', problem: asText(error.message ?? error.kind) }
  if (type !== 'END') return { status: 'cancelled', problem: asText((content as { reason?: string }).reason) }
  if (Array.isArray(content.pending) && content.pending.length > 0) {
    return {
      status: 'pending',
      problem: `It waits for ${content.pending.map((call) => asText(call?.name)).join(', ')}`,
    }
  }
  const { reason, detail } = content
  return !reason || reason === 'end' || reason === 'tool_use'
    ? { status: 'ok' }
    : { status: 'stopped', problem: asText(detail ?? reason) }
}
