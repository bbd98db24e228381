import { answer, requestFrames } from '../core/request.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Layer } from '../core/types.ts'
import type { Extension } from '../parts/extension.ts'
import { isProvisional, isTerminal, isToolResult } from '../frames/guards.ts'
import type { Params } from '../frames/params.ts'
import type { Frame, StopReason, Terminal } from '../frames/types.ts'
import { addUsage, type Usage } from '../frames/usage.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { isSubAgentEvent } from '../core/sub-agent-events.ts'
import { defined } from '../platform/defined.ts'
import type { Listener } from './events.ts'
import { safeListener } from './safe-listener.ts'
import { createMeter } from './meter.ts'
import { toPricing, type Prices } from './prices.ts'
import { remember } from './recent.ts'

/** Sub-agents count in all but `runs` and `firstTokenMs`, and failed attempts in `usage` and `cost`. */
export interface Statistics {
  runs: number
  modelCalls: number
  toolCalls: number
  /** Model calls that read from the provider's prompt cache, or that the `cache` layer answered. */
  cacheHits: number
  usage: Usage
  /** Absent without `prices`, or when a model had no price. */
  cost?: number
  /** From the start of a run to its first output. For a session, the mean. */
  firstTokenMs?: number
  /** Milliseconds since the epoch. */
  startedAt: number
  finishedAt: number
}

export interface RunStatistics extends Statistics, Pick<Params, 'session' | 'metadata'> {
  reason: StopReason
}

export interface StatisticsOptions {
  prices?: Prices
  /** Hears of each run, however it ends, before its reader sees the terminal. */
  onRun?: Listener<RunStatistics>
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

export interface StatisticsExtension extends Extension {
  layer: Layer
  /** The sum of a session's finished runs in this process. */
  session(id: string): Statistics | undefined
}

/** An extension that totals tokens, cost, calls and times for each run and session. Without `prices` it has no cost. */
export function statistics({ prices, onRun = noop, clock = systemClock }: StatisticsOptions = {}): StatisticsExtension {
  const pricing = prices && toPricing(prices)
  const report = safeListener(onRun, 'statistics: onRun')
  const sessions = new Map<string, { total: Statistics; timedRuns: number }>()

  function addToSession(id: string, run: Statistics): void {
    const { total, timedRuns = 0 } = sessions.get(id) ?? {}
    const timed = timedRuns + (run.firstTokenMs === undefined ? 0 : 1)
    remember(sessions, id, { total: total ? sum(total, run, timed) : structuredClone(run), timedRuns: timed })
  }

  const layer: Layer = (inner) =>
    answer((request, run) => {
      const { session, metadata } = request.params
      const startedAt = clock.now()
      const meter = createMeter(pricing)
      const counts = { runs: 1, modelCalls: 0, toolCalls: 0, cacheHits: 0 }
      let firstTokenMs: number | undefined
      let isFinished = false

      function onFrame(frame: Frame): void {
        meter.add(frame, inner.info)
        if (isProvisional(frame)) firstTokenMs ??= clock.now() - startedAt
        const own = isSubAgentEvent(frame) ? frame.content.data.frame : frame
        if (own.type === 'STEP') counts.modelCalls++
        if (isToolResult(own)) counts.toolCalls++
        if (isCacheHit(own)) counts.cacheHits++
        if (isTerminal(frame)) finish(reasonOf(frame))
      }

      function finish(reason: StopReason): void {
        if (isFinished) return
        isFinished = true
        const cost = pricing && meter.unpriced === undefined ? meter.cost : undefined
        const numbers = defined({
          ...counts,
          usage: meter.usage,
          cost,
          firstTokenMs,
          startedAt,
          finishedAt: clock.now(),
        })
        if (session !== undefined) addToSession(session, numbers)
        report(defined({ ...numbers, reason, session, metadata }))
      }

      return superviseRun((own) => inner(requestFrames(request), own), run, { onFrame, onClose: () => finish('error') })
    })

  return { name: 'statistics', layers: [layer], layer, session: (id) => structuredClone(sessions.get(id)?.total) }
}

function reasonOf({ type, content }: Terminal): StopReason {
  if (type === 'END') return content?.reason ?? 'end'
  return type === 'ABORT' && !content?.error ? 'aborted' : 'error'
}

function isCacheHit({ type, content }: Frame): boolean {
  return type === 'STEP' ? Boolean(content.usage?.cacheReadTokens) : type === 'EVENT' && content.name === 'cache.hit'
}

function sum(total: Statistics, run: Statistics, timedRuns: number): Statistics {
  const mean = total.firstTokenMs ?? 0
  return defined({
    runs: total.runs + run.runs,
    modelCalls: total.modelCalls + run.modelCalls,
    toolCalls: total.toolCalls + run.toolCalls,
    cacheHits: total.cacheHits + run.cacheHits,
    usage: addUsage(total.usage, run.usage),
    cost: total.cost === undefined || run.cost === undefined ? undefined : total.cost + run.cost,
    firstTokenMs: run.firstTokenMs === undefined ? total.firstTokenMs : mean + (run.firstTokenMs - mean) / timedRuns,
    startedAt: Math.min(total.startedAt, run.startedAt),
    finishedAt: Math.max(total.finishedAt, run.finishedAt),
  })
}
