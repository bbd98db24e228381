/** The calls of one model step, run in parallel. */
import PQueue from 'p-queue'
import { assertFunction, assertPositive, UNCALLED_LAYER } from '../core/checks.ts'
import type { ModelRequest } from '../core/request.ts'
import { settle } from '../core/settle.ts'
import { CALL_GRACE_MS } from '../core/stop.ts'
import type { ScopedRun } from '../core/types.ts'
import { toolResult } from '../frames/factories.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { Decision, PendingCall } from '../frames/params.ts'
import type { Frame } from '../frames/types.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { onAbort } from '../streams/signals.ts'
import { createHandler, lostOutcome } from './handler.ts'
import { createOutlet } from './outlet.ts'
import { toPlainOutput } from './output.ts'
import type { Tool, ToolContext, ToolLayer, ToolOutcome } from '../parts/tool.ts'

export interface ToolOptions<Context = any> {
  /** How many calls of one step run at once: 8 by default. */
  concurrency?: number
  /** The deadline of a call, not counting waits for a person or a limiter: 2 minutes by default. */
  timeoutMs?: number
  /** How much of a result the model sees: 64 KiB by default. */
  maxResultBytes?: number
  /** The first is outermost. */
  layers?: ToolLayer<Context>[]
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

export interface Job {
  call: ToolCall
  /** Absent for a call that names no tool that may run. */
  tool?: Tool
  /** The caller is to run it. */
  isCallers?: boolean
  resumed?: PendingCall
  decisions?: Decision[]
}

/** Yields events, and results as they finish. Returns the calls that were left pending. */
export type CallRunner = (jobs: Job[], request: ModelRequest, run: ScopedRun) => AsyncGenerator<Frame, PendingCall[]>

export function createCallRunner(
  explainAbsence: (call: ToolCall, context: ToolContext) => string,
  options: ToolOptions,
): CallRunner {
  const { concurrency = 8, timeoutMs = 120_000, maxResultBytes, layers = [], clock = systemClock } = options
  assertPositive(concurrency, 'The tool concurrency')
  assertPositive(timeoutMs, 'The tool timeout')
  if (maxResultBytes !== undefined) assertPositive(maxResultBytes, 'maxResultBytes')
  layers.forEach((layer) => assertFunction(layer, 'A tool layer'))
  const handle = layers.reduceRight((next, layer) => layer(next), createHandler(explainAbsence, timeoutMs, clock))
  const limit = maxResultBytes === undefined ? {} : { maxBytes: Math.min(maxResultBytes, Number.MAX_SAFE_INTEGER) }

  return async function* (jobs, request, run) {
    const parent = run.signal
    const controller = new AbortController()
    const { signal } = controller
    const stopListening = onAbort(parent, () => controller.abort(parent.reason))
    // Each step has its own queue, so a sub-agent's calls never wait for their parent's slot.
    const queue = jobs.length > concurrency ? new PQueue({ concurrency }) : undefined
    const outlet = createOutlet()
    const { emit } = outlet
    let isFinished = false

    async function attempt({ call, tool, isCallers, resumed, decisions = [] }: Job): Promise<ToolOutcome> {
      signal.throwIfAborted()
      if (isCallers) return { pending: { awaiting: 'result' } }
      const context = { signal, id: call.id, tool, request, context: run.scope.context, emit, decisions, resumed }
      const result = await settle(
        ({ scope }) => handle(call, { ...context, run: { ...run, scope } }),
        { ...run, signal },
        { graceMs: CALL_GRACE_MS },
      )
      if (typeof result === 'function') throw new TypeError(`A tool layer ${UNCALLED_LAYER}`)
      return result
    }

    async function perform(job: Job): Promise<PendingCall[]> {
      const attempted = queue ? queue.add(() => attempt(job)) : attempt(job)
      const result = await attempted.catch((thrown: unknown) => lostOutcome(job.call, thrown, { run, signal }))
      if (result.pending) return [{ ...job.call, ...result.pending }]
      const { output, ...rest } = toPlainOutput(result)
      const asked = job.decisions?.length ? { input: job.call.input } : {}
      void emit(toolResult(job.call, output, { ...rest, ...limit, ...asked }))
      return []
    }

    try {
      const settled = Promise.all(jobs.map(perform)).finally(outlet.end)
      for (let frame; (frame = await outlet.read());) yield frame
      isFinished = true
      return (await settled).flat()
    } finally {
      stopListening()
      outlet.close()
      if (!isFinished) controller.abort(new DOMException('The reader left', 'AbortError'))
    }
  }
}
