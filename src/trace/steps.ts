/** From a run to what a person wants to know of it. */
import { isTerminal } from '../frames/guards.ts'
import { changeSteps } from './change-steps.ts'
import { marksOf } from './marks.ts'
import { modelSteps } from './model-steps.ts'
import { outcomeOf, type Outcome } from './outcome.ts'
import type { TracedCall, TracedRun } from './runs.ts'
import { toolStep } from './tool-steps.ts'
import type { Sighting, Span } from './trace-file.ts'
import type { Step } from './view.ts'
import { clip, count, joinFacts } from './format.ts'
import { wordsOf } from './words.ts'

const SUMMARY_CHARS = 200

export interface Reading {
  /** When the trace ends, and so do the spans that never closed. */
  end: number
  /** The number of each model call. */
  numbers: Map<Span, number>
}

/** A run's steps, and after each tool call those of the runs inside it. */
export interface Story {
  outcome: Outcome
  steps: Step[]
  lanes: Map<string, Sighting[]>
}

export function tell(run: TracedRun, reading: Reading): Story {
  const { spans, exit, output } = run
  const outcome = outcomeOf(run)
  const lanes = new Map(run.lanes)
  for (const name of [...(run.calls.length > 0 ? ['tools'] : []), exit]) if (!lanes.has(name)) lanes.set(name, [])
  const models = spans.flatMap((span) =>
    span.kind === 'model' ? modelSteps(span, reading.numbers.get(span), reading.end) : [],
  )
  const wasCut = ['failed', 'cancelled', 'unfinished'].includes(outcome.status)
  const own = [
    ...models,
    ...changeSteps(run, wasCut),
    ...marksOf(output, exit, models, lanes.has('model') ? 'model' : exit),
  ]

  const cancelled = spans.find((span) => span.lane === exit && span.cancelled)?.cancelled
  if (cancelled && outcome.status === 'cancelled') {
    const { at: start, order } = cancelled
    own.push({ kind: 'cancel', lane: exit, start, order, title: 'cancel', summary: 'The signal fired' })
  }
  if (outcome.status !== 'ok' && outcome.order !== output.findLast(({ frame }) => isTerminal(frame))?.order) {
    const { at: start, order, status, problem = '' } = outcome
    own.push({
      kind: 'end',
      lane: exit,
      start,
      order,
      status,
      title: 'end',
      summary: problem,
      sections: { Why: problem },
    })
  }
  const last = own.findLast(({ kind }) => kind === 'end')
  // Text comes in pieces, so this is where a search finds what left the run.
  if (last) last.sections = { Answer: wordsOf(models.length > 0 ? lastReply(output) : output), ...last.sections }

  function inside(child: TracedRun, name: string): Step[] {
    const story = tell(child, reading)
    const laneOf = (lane: string): string => `${name} › ${lane}`
    for (const [lane, frames] of story.lanes) {
      const seen = lanes.get(laneOf(lane)) ?? lanes.set(laneOf(lane), []).get(laneOf(lane))!
      // The frames of a sub-agent with no trace are in its parent's lane already, as events.
      if (child.number !== undefined) for (const each of frames) seen.push(each)
    }
    const steps = story.steps.map((step) => ({ ...step, lane: laneOf(step.lane), depth: (step.depth ?? 0) + 1 }))
    return [agentStep(child, story, name, laneOf(child.exit)), ...steps]
  }

  function withChildren(call: TracedCall): Step[] {
    const step = toolStep(call, reading.end)
    return [step, ...call.children.flatMap((child) => inside(child, step.title))]
  }

  const groups = [
    ...own.map((step) => [step]),
    ...run.calls.map(withChildren),
    ...run.children.map((child) => inside(child, `run ${child.number}`)),
  ]
  return { outcome, lanes, steps: groups.sort(([a], [b]) => inOrder(a!, b!)).flat() }
}

function inOrder(a: Step, b: Step): number {
  return a.start - b.start || Number(a.kind === 'end') - Number(b.kind === 'end') || a.order - b.order
}

function lastReply(output: Sighting[]): Sighting[] {
  const texts = output.slice(0, output.findLastIndex(({ frame }) => frame.type === 'TEXT') + 1)
  const start = texts.findLastIndex(({ frame }) => frame.type === 'STEP' || frame.type === 'RESET') + 1
  const isRetracted = output.slice(texts.length).find(({ frame }) => frame.type === 'STEP' || frame.type === 'RESET')
  return isRetracted?.frame.type === 'RESET' ? [] : texts.slice(start).filter(({ frame }) => frame.type === 'TEXT')
}

function agentStep(child: TracedRun, { outcome, steps }: Story, name: string, lane: string): Step {
  const { at: start, order } = child.spans[0]?.opened ?? outcome
  const own = (kind: Step['kind']): Step[] => steps.filter((step) => step.kind === kind && !step.depth)
  const answer = own('end').at(-1)?.sections?.Answer
  return {
    kind: 'agent',
    lane,
    start,
    order,
    depth: 1,
    status: outcome.status === 'ok' ? undefined : outcome.status,
    title: name,
    summary: joinFacts(
      count(own('model').length, 'model call'),
      count(own('tool').length, 'tool call'),
      outcome.problem ?? (answer && `answered "${clip(answer, SUMMARY_CHARS)}"`),
    ),
    sections: { Answer: answer ?? '', Why: outcome.problem ?? '' },
  }
}
