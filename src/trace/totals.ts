import { isTerminal, usageOf } from '../frames/guards.ts'
import type { Usage } from '../frames/usage.ts'
import { createMeter } from '../observe/meter.ts'
import type { Pricing } from '../observe/prices.ts'
import { count, duration, tokens } from './format.ts'
import { sumUsage } from './model-steps.ts'
import { carriesFrame } from './outlines.ts'
import type { TracedCall, TracedRun } from './runs.ts'
import type { RunView, Step } from './view.ts'

export interface Bill {
  usage?: Usage
  /** Absent when a model has no price. */
  cost?: number
  /** What a model reported and the run did not give out, because it broke off first. */
  lost?: Usage
}

export function sumBills(bills: Bill[]): Bill {
  const isPriced = bills.every(({ cost }) => cost !== undefined)
  return {
    usage: sumUsage(bills.map(({ usage }) => usage)),
    lost: sumUsage(bills.map(({ lost }) => lost)),
    cost: isPriced ? bills.reduce((sum, { cost }) => sum + cost!, 0) : undefined,
  }
}

/** What left the run. That includes the runs inside it, but for one whose tool kept its usage to itself. */
export function billOf(run: TracedRun, pricing: Pricing | undefined): Bill {
  const billed = run.output.filter(({ frame }) => usageOf(frame))
  const models = run.spans.filter(({ kind }) => kind === 'model')
  const meter = createMeter(pricing)
  let next = 0
  for (const { frame, order } of billed) {
    while (models[next] && models[next]!.opened.order < order) next++
    meter.add(frame, { model: models[next - 1]?.name, provider: models[next - 1]?.provider })
  }
  const own = {
    usage: billed[0] && meter.usage,
    cost: pricing && meter.unpriced === undefined ? meter.cost : undefined,
  }
  const lastOut = run.output.findLast(({ frame }) => usageOf(frame) ?? isTerminal(frame))?.order ?? 0
  const lost = sumUsage(
    models.flatMap(({ frames }) => frames.map(({ frame, order }) => (order > lastOut ? usageOf(frame) : undefined))),
  )
  return sumBills([{ ...own, lost }, ...unreported(run).map((child) => billOf(child, pricing))])
}

function unreported(run: TracedRun): TracedRun[] {
  const isReported = ({ events, spans, result }: TracedCall): boolean =>
    events.length > 0 ||
    run.output.some(({ frame, order }) => {
      const isDuring = order > spans[0]!.opened.order && order < (result?.order ?? Infinity)
      return isDuring && frame.type === 'EVENT' && usageOf(frame) && !carriesFrame(frame)
    })
  const calls = run.calls.filter(({ children }) => children.length > 0)
  return [
    ...calls.flatMap((call) => (isReported(call) ? call.children.flatMap(unreported) : call.children)),
    ...run.children.flatMap(unreported),
  ]
}

type Counted = Pick<RunView, 'steps' | 'lanes' | 'status'>

export function totalsOf(
  runs: Counted[],
  { usage, cost, lost }: Bill,
  start: number,
  end: number,
): Record<string, string> {
  const steps = runs.flatMap((run) => run.steps)
  const number = (kind: Step['kind']): string => count(steps.filter((step) => step.kind === kind).length)
  const firstToken = steps.reduce((earliest, step) => Math.min(earliest, step.firstToken ?? Infinity), Infinity)
  const hosted = steps.filter(({ kind, title }) => kind === 'event' && title === 'reply.hosted_call').length
  const failed = runs.filter(({ status }) => status === 'failed').length
  return {
    ...(runs.length > 1 && { Runs: count(runs.length) + (failed > 0 ? ` (${count(failed)} failed)` : '') }),
    Duration: duration(end - start),
    ...(firstToken < Infinity && { 'First token': duration(firstToken - start) }),
    ...(usage && { Tokens: tokens(usage) }),
    ...(usage && cost !== undefined && { Cost: cost.toFixed(cost < 1 ? 4 : 2) }),
    ...(lost && { 'Tokens not counted': tokens(lost) }),
    'Model calls': number('model'),
    'Tool calls': count(runs.reduce((sum, run) => sum + countCalls(run.steps), 0)),
    ...(hosted > 0 && { 'Hosted calls': count(hosted) }),
    Retries: number('retry'),
    Frames: count(runs.flatMap(({ lanes }) => lanes).reduce((sum, { times }) => sum + times.length, 0)),
  }
}

/** A call inside a sub-agent has a step for its wait and one for its run, and is still one call. */
function countCalls(steps: Step[]): number {
  const waiting = new Set<string>()
  return steps.filter(({ kind, lane, callId, status }) => {
    if (kind !== 'tool') return false
    const isResumed = waiting.delete(`${lane} ${callId}`)
    if (status === 'pending') waiting.add(`${lane} ${callId}`)
    return !isResumed
  }).length
}
