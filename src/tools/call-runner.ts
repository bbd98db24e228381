/** The calls of one model step, run in parallel. */
import PQueue from 'p-queue'
import { assertFunction, assertPositive } from '../core/checks.ts'
import type { ModelRequest } from '../core/request.ts'
import type { Run } from '../core/types.ts'
import { describeError } from '../frames/errors.ts'
import { toolResult } from '../frames/factories.ts'
import { usageOf } from '../frames/guards.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { Decision, PendingCall } from '../frames/params.ts'
import type { Frame, ToolResult } from '../frames/types.ts'
import { createBoundedPushable } from '../streams/bounded-pushable.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { onAbort, raceSignal } from '../streams/signals.ts'
import { createHandler, failure, TOOL_GRACE_MS } from './handler.ts'
import type { Tool, ToolLayer, ToolOutcome } from '../parts/tool.ts'

export interface ToolOptions {
  /** How many calls of one step run at once: 8 by default. */
  concurrency?: number
  /** The deadline of a call: 2 minutes by default. */
  timeoutMs?: number
  /** How much of a result the model sees: 64 KiB by default. */
  maxResultBytes?: number
  /** The first is outermost. */
  layers?: ToolLayer[]
  clock?: Clock
}

export interface Job {
  call: ToolCall
  resumed?: PendingCall
  decisions?: Decision[]
}

/** Yields events, and results as they finish. Returns the calls that were left pending. */
export type CallRunner = (
  jobs: Job[],
  request: ModelRequest,
  run: Run | undefined,
) => AsyncGenerator<Frame, PendingCall[]>

const BUFFERED_EVENTS = 16

export function createCallRunner(tools: readonly Tool[], options: ToolOptions): CallRunner {
  const { concurrency = 8, timeoutMs = 120_000, maxResultBytes, layers = [], clock = systemClock } = options
  assertPositive(concurrency, 'The tool concurrency')
  assertPositive(timeoutMs, 'The tool timeout')
  if (maxResultBytes !== undefined) assertPositive(maxResultBytes, 'maxResultBytes')
  layers.forEach((layer) => assertFunction(layer, 'A tool layer'))
  const byName = indexTools(tools)
  const handle = layers.reduceRight((next, layer) => layer(next), createHandler([...byName.keys()], timeoutMs, clock))
  const limit = maxResultBytes === undefined ? {} : { maxBytes: Math.min(maxResultBytes, Number.MAX_SAFE_INTEGER) }

  return async function* (jobs, request, run) {
    const parent = run?.signal
    const controller = new AbortController()
    const { signal } = controller
    const stopListening = onAbort(parent, () => controller.abort(parent?.reason))
    // Each step has its own queue, so a sub-agent's calls never wait for their parent's slot.
    const queue = new PQueue({ concurrency })
    const outlet = createBoundedPushable({ maxBufferedFrames: BUFFERED_EVENTS })
    const unreadUsage = new Map<Frame, () => void>()
    let isFinished = false

    /** Usage waits until the reader has dealt with it, so that a budget further up can stop what comes next. */
    async function emit(frame: Frame): Promise<void> {
      const isAwaited = usageOf(frame) !== undefined && !unreadUsage.has(frame)
      const read = isAwaited ? new Promise<void>((resolve) => unreadUsage.set(frame, resolve)) : undefined
      if (await outlet.push(frame)) await read
    }

    async function attempt({ call, resumed, decisions = [] }: Job): Promise<ToolOutcome> {
      signal.throwIfAborted()
      const tool = byName.get(call.name)
      // A tool that only the request declares belongs to the caller.
      const isCallers = !tool && request.params.tools?.some(({ name }) => name === call.name)
      if (isCallers && call.malformed === undefined) return { pending: { awaiting: 'result' } }
      const context = { signal, id: call.id, tool, request, run, emit, decisions, resumed }
      return raceSignal(handle(call, context), signal, 2 * TOOL_GRACE_MS)
    }

    async function settle(job: Job): Promise<PendingCall[]> {
      const result = await queue.add(() => attempt(job)).catch((thrown: unknown) => failure(thrown, signal))
      if (result.pending) return [{ ...job.call, ...result.pending }]
      const { output, ...rest } = toPlain(result)
      void outlet.push(toolResult(job.call, output, { ...rest, ...limit }))
      return []
    }

    try {
      const settled = Promise.all(jobs.map(settle)).finally(() => outlet.end())
      for await (const frame of outlet) {
        yield frame
        unreadUsage.get(frame)?.()
        unreadUsage.delete(frame)
      }
      isFinished = true
      return (await settled).flat()
    } finally {
      stopListening()
      for (const resolve of unreadUsage.values()) resolve()
      if (!isFinished) controller.abort(new DOMException('The reader left', 'AbortError'))
    }
  }
}

function indexTools(tools: readonly Tool[]): Map<string, Tool> {
  if (!Array.isArray(tools)) throw new TypeError('tools must be an array of what tool() returns')
  const byName = new Map<string, Tool>()
  for (const each of tools as Tool[]) {
    if (typeof each?.validate !== 'function') throw new TypeError('Each tool must be made with tool()')
    if (byName.has(each.name)) throw new TypeError(`Two tools are named ${each.name}`)
    byName.set(each.name, each)
  }
  return byName
}

/** Frames are plain data, so an output is kept as it would be after a JSON round trip. */
export function toPlain({
  output,
  isError,
}: Pick<ToolResult, 'output' | 'isError'>): Pick<ToolResult, 'output' | 'isError'> {
  try {
    const plain: unknown = typeof output === 'string' ? output : JSON.parse(JSON.stringify(output) ?? '""')
    return { output: plain, ...(isError && { isError }) }
  } catch (thrown) {
    return { output: `The tool ran, but its result is not JSON: ${describeError(thrown)}`, isError: true }
  }
}
