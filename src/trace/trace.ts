import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import { scopeKey } from '../core/scope.ts'
import type { Layer, Run, Stage } from '../core/types.ts'
import { listenForWaits } from '../core/waits.ts'
import { listenForRewrites } from '../extensions/rewrites.ts'
import { toolCall, toolResult } from '../frames/factories.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import type { Extension, Taps } from '../parts/extension.ts'
import type { ToolLayer } from '../parts/tool.ts'
import { toPath } from '../storage/line-files.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { toPlainOutput } from '../tools/output.ts'
import { failure, follow } from './follow.ts'
import { withOwnReplies, type OwnReplies } from './own-replies.ts'
import type { Opening } from './trace-file.ts'
import { createSpanWriter, type OpenSpan } from './write-spans.ts'

export interface TraceOptions {
  /**
   * Keeps each whole request, and the words of the model and the tools even where a stage, such as `redact`, changes
   * them later. Only such a trace can be replayed. Off by default.
   */
  capture?: boolean
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

/** An extension for an agent, and its parts for use without one. */
export interface Trace extends Extension {
  /** A stage that writes each frame to the lane `name`: whole, or with `capture: false` without its words. */
  tap(name: string, options?: Pick<TraceOptions, 'capture'>): Stage
  /** Around a whole run. It writes what leaves to the lane `output`. */
  runLayer: Layer
  modelLayer: Layer
  toolLayer: ToolLayer
  close(): void
}

/** What the taps of one run share. */
interface Traced extends Pick<Opening, 'run' | 'parent'> {
  ids: WeakMap<Frame, number>
  scopeId?: string
  /** An agent has put the trace's `taps` in place. */
  hasTaps?: boolean
}

/** Where a layer stands, as the layers around it have said. */
interface Place {
  traced: Traced
  /** The outer tap has begun the run, so the next `runLayer` has nothing to do. */
  isBegun?: boolean
  model?: { span: OpenSpan; send(request: ModelRequest): void; keep?: OwnReplies['keep'] }
  /** `runs` are those inside the call that have no `runLayer`, by their scope. */
  tool?: { span: OpenSpan; call: ToolCall; runs: Map<string | undefined, Traced> }
}

/**
 * Replaces `file` with a trace of the runs that it is part of. Each line is written as it happens.
 *
 * @example
 * const helper = agent({ model, extensions: [traceTo('run.jsonl', { capture: true })] })
 */
export function traceTo(file: string | URL, { capture = false, clock = systemClock }: TraceOptions = {}): Trace {
  const writer = createSpanWriter(toPath(file, 'traceTo'), clock)
  const PLACE = scopeKey<Place>('place in a trace')
  let runs = 0
  let unscoped: Place | undefined

  function newRun(run: Run | undefined): Traced {
    const { traced, tool } = PLACE.get(run) ?? {}
    const parent = traced && { run: traced.run, span: tool?.span.id }
    return { run: ++runs, parent, ids: traced?.ids ?? new WeakMap(), scopeId: run?.scope?.id }
  }

  /** Outside `runLayer` a run is known by its scope. Calls that have none count as one run. */
  function placeOf(run: Run | undefined): Place {
    const begin = (): Place => ({ traced: newRun(run) })
    const place = PLACE.get(run) ?? PLACE.state(run, begin) ?? (unscoped ??= begin())
    if (!place.tool) return place
    const inside = place.tool.runs
    if (!inside.has(run?.scope?.id)) inside.set(run?.scope?.id, newRun(run))
    return { traced: inside.get(run?.scope?.id)! }
  }

  const open = (opening: Omit<Opening, 'run'>, { run, parent, ids }: Traced, signal?: AbortSignal): OpenSpan =>
    writer.open({ run, ...opening, parent }, ids, signal)

  function tap(lane: string, { capture: isWhole = true } = {}): Stage {
    if (typeof lane !== 'string' || lane === '') throw new TypeError('A tap needs a name')
    return async function* (input, run) {
      yield* follow(open({ lane, kind: 'tap' }, placeOf(run).traced, run?.signal), () => input, isWhole)
    }
  }

  async function* traceRun(
    inner: Stage,
    input: FrameInput,
    outer: Run | undefined,
    hasTaps: boolean,
  ): AsyncGenerator<Frame> {
    const run = PLACE.provide(outer, PLACE.get(outer))
    const traced = { ...newRun(run), hasTaps }
    const span = open({ lane: 'output', kind: 'tap' }, traced, run.signal)
    const heard = listenForRewrites(run, (rewrite) => span.rewrite(rewrite, capture))
    const marked = PLACE.provide(heard, { traced, isBegun: hasTaps })
    // What leaves a run inside another has yet to pass the guards of that one.
    yield* follow(span, () => inner(input, marked), capture || !traced.parent, { isRun: true })
  }

  const runLayer: Layer = (inner) => (input, run) => {
    const place = PLACE.get(run)
    return place?.isBegun
      ? inner(input, PLACE.provide(run, { traced: place.traced }))
      : traceRun(inner, input, run, false)
  }

  const modelLayer: Layer = (inner) =>
    answer(async function* (request, run) {
      const { traced, model: outer } = placeOf(run)
      const { model: name, provider } = inner.info ?? {}
      const side = run?.scope?.id !== traced.scopeId || undefined
      const opened = open(
        { lane: 'model', kind: 'model', name, provider, side, within: outer?.span.id },
        traced,
        run?.signal,
      )
      const { span, keep } = capture ? withOwnReplies(opened) : { span: opened }
      let isSent = false
      function send(sent: ModelRequest): void {
        isSent = true
        // The prompt of a sub-agent, or of an agent's summary, quotes words that a guard may yet remove.
        const isQuoting = traced.parent ?? (side && traced.hasTaps)
        span.request(sent, run, capture ? 'all' : isQuoting ? 'none' : 'prompt')
      }
      // The inner tap tells what the model got, unless a layer answers before that.
      if (!traced.hasTaps || outer) send(request)
      // In a bare pipe there is no run to hand on, and to begin one would change how the stages inside behave.
      const own = run?.scope ? PLACE.provide(run, { traced, model: { span, send, keep } }) : run
      yield* follow(span, () => inner(requestFrames(request), own), capture, { onNews: () => isSent || send(request) })
    })

  const toolLayer: ToolLayer = (next) => async (call, context) => {
    const { traced } = placeOf(context.run)
    const span = open({ lane: 'tools', kind: 'tool', name: call.name, callId: call.id }, traced, context.signal)
    span.add(toolCall(call), capture)
    const place: Place = { traced, tool: { span, call, runs: new Map() } }
    const run = context.run && PLACE.provide(listenForWaits(context.run, span.wait), place)
    try {
      const outcome = await next(call, { ...context, run })
      if (outcome.pending) span.close({ status: 'pending', ...(capture && { pending: outcome.pending }) })
      else {
        const { output, ...rest } = toPlainOutput(outcome)
        span.add(toolResult(call, output, rest), capture)
        span.close(rest.isError ? { status: 'failed' } : {})
      }
      return outcome
    } catch (thrown) {
      span.close(failure(thrown, capture))
      throw thrown
    }
  }

  const taps: Taps = {
    run: (inner) => (input, run) => traceRun(inner, input, run, true),
    attempt: (inner) =>
      answer((request, run) => {
        const model = PLACE.get(run)?.model
        model?.send(request)
        const reply = inner(requestFrames(request), run)
        return model?.keep?.(reply) ?? reply
      }),
    tool: (next) => (call, context) => {
      const tool = PLACE.get(context.run)?.tool
      if (tool && tool.call.input !== call.input) tool.span.add(toolCall((tool.call = call)), capture)
      return next(call, context)
    },
  }

  return {
    name: 'trace',
    // Outside the other extensions, so that what it keeps has been through them.
    priority: 1000,
    layers: [runLayer],
    attemptLayers: [modelLayer],
    toolLayers: [toolLayer],
    taps,
    tap,
    runLayer,
    modelLayer,
    toolLayer,
    close: writer.close,
  }
}
