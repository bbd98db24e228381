import { randomBytes } from 'node:crypto'
import { closeSync } from 'node:fs'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import { scopeKey } from '../core/scope.ts'
import type { Layer, Run, Stage } from '../core/types.ts'
import type { Extension } from '../parts/extension.ts'
import { describeError } from '../frames/errors.ts'
import { isFrame } from '../frames/guards.ts'
import { textOf } from '../frames/messages.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { onAbort } from '../streams/signals.ts'
import type { ToolLayer } from '../parts/tool.ts'
import { keptSettings } from '../frames/params.ts'
import { appendLine, createLines, toPath } from '../storage/line-files.ts'
import { createDigester, keptFrame } from './outlines.ts'
import { TRACE, type Entry, type Opening, type Span } from './trace-file.ts'

export interface TraceOptions {
  /** Keeps the model's words even where a stage, such as `redact`, changes them later. */
  capture?: boolean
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
interface Traced {
  number: number
  ids: WeakMap<Frame, number>
}

interface OpenSpan {
  add(frame: Frame, capture: boolean): void
  close(status?: Span['status']): void
}

/** Replaces `file` with a trace of the runs that it is part of. Each line is written as it happens. */
export function traceTo(file: string | URL, { capture = false, clock = systemClock }: TraceOptions = {}): Trace {
  const path = toPath(file, 'traceTo')
  const started = clock.now()
  const counts = { runs: 0, spans: 0, frames: 0 }
  const TRACED = scopeKey<Traced>('traced run')
  const key = randomBytes(32)
  let unscoped: Traced | undefined
  let descriptor: number | undefined = createLines(path, TRACE)

  function close(): void {
    if (descriptor !== undefined) closeSync(descriptor)
    descriptor = undefined
  }

  function write(span: number, describe: () => Pick<Entry, 'type'>): void {
    if (descriptor === undefined) return
    try {
      appendLine(descriptor, { at: Math.round((clock.now() - started) * 1000) / 1000, span, ...describe() })
    } catch (thrown) {
      close()
      process.emitWarning(`The trace ${path} ends here, and the run goes on: ${describeError(thrown)}`)
    }
  }

  const newRun = (): Traced => ({ number: ++counts.runs, ids: new WeakMap() })

  /** Outside `runLayer` a run is known by its scope. Calls that have none count as one run. */
  function tracedOf(run: Run | undefined): Traced {
    return TRACED.get(run) ?? TRACED.state(run, newRun) ?? (unscoped ??= newRun())
  }

  function open(opening: Omit<Opening, 'run'>, { number, ids }: Traced, signal: AbortSignal | undefined): OpenSpan {
    const span = ++counts.spans
    write(span, () => ({ type: 'open', run: number, ...opening }))
    const stopListening = onAbort(signal, () => write(span, () => ({ type: 'cancel' })))
    const digestAt = createDigester(key)
    return {
      add(frame, isWhole) {
        if (!ids.has(frame)) ids.set(frame, ++counts.frames)
        write(span, () => ({
          type: 'frame',
          id: ids.get(frame),
          ...keptFrame(frame, isWhole),
          digest: digestAt(frame),
        }))
      },
      close(status) {
        stopListening()
        write(span, () => ({ type: 'close', status }))
      },
    }
  }

  async function* follow(span: OpenSpan, frames: () => FrameInput, isWhole: boolean): AsyncGenerator<Frame> {
    let status: Span['status']
    try {
      for await (const frame of frames()) {
        if (isFrame(frame)) span.add(frame, isWhole)
        yield frame
      }
    } catch (thrown) {
      status = 'failed'
      throw thrown
    } finally {
      span.close(status)
    }
  }

  function tap(lane: string, { capture: isWhole = true } = {}): Stage {
    if (typeof lane !== 'string' || lane === '') throw new TypeError('A tap needs a name')
    return async function* (input, run) {
      yield* follow(open({ lane, kind: 'tap' }, tracedOf(run), run?.signal), () => input, isWhole)
    }
  }

  const runLayer: Layer = (inner) =>
    async function* (input, run) {
      const traced = newRun()
      const marked = TRACED.provide(run, traced)
      yield* follow(open({ lane: 'output', kind: 'tap' }, traced, run?.signal), () => inner(input, marked), true)
    }

  const modelLayer: Layer = (inner) =>
    answer(async function* (request, run) {
      const opening = { lane: 'model', kind: 'model', name: inner.info?.model, request: summarise(request) } as const
      yield* follow(open(opening, tracedOf(run), run?.signal), () => inner(requestFrames(request), run), capture)
    })

  const toolLayer: ToolLayer = (next) => async (call, context) => {
    const opening = { lane: 'tools', kind: 'tool', name: call.name, callId: call.id } as const
    const span = open(opening, tracedOf(context.run), context.signal)
    let status: Span['status'] = 'failed'
    try {
      const outcome = await next(call, context)
      status = outcome.pending ? 'pending' : outcome.isError ? 'failed' : undefined
      return outcome
    } finally {
      span.close(status)
    }
  }

  return {
    name: 'trace',
    // Outside the other extensions, so that what it keeps has been through them.
    priority: 1000,
    layers: [runLayer],
    attemptLayers: [modelLayer],
    toolLayers: [toolLayer],
    tap,
    runLayer,
    modelLayer,
    toolLayer,
    close,
  }
}

/** Only the user's latest words, since the rest of the conversation is in the frames or from before the trace. */
function summarise({ messages, params }: ModelRequest): object {
  const { tools, ...settings } = keptSettings(params)
  const latest = messages.slice(messages.findLastIndex(({ role }) => role !== 'user') + 1)
  return {
    ...(latest.length > 0 && { prompt: latest.map(textOf).join('\n\n') }),
    messages: messages.length,
    tools: tools?.map(({ name }) => name),
    label: params.label,
    ...settings,
  }
}
