import { passingThrough, passUntil } from '../core/pass-through.ts'
import { answer, requestFrames } from '../core/request.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Layer, Run } from '../core/types.ts'
import { HarnessError } from '../frames/errors.ts'
import { end } from '../frames/factories.ts'
import { createFold } from '../frames/fold.ts'
import { isProvisional, isTerminal } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { isDiagnostic, type Diagnostic } from '../layers/diagnostic.ts'
import { systemClock } from '../streams/clock.ts'
import { defined } from '../platform/defined.ts'
import type { ObservedEvent, ObserveOptions } from './events.ts'
import { snapshot } from './safe-listener.ts'

/** Reports `llm.request`, and then one of `llm.response` and `llm.error` however the call ends. */
export function modelEvents(report: (event: ObservedEvent) => void, options: ObserveOptions): Layer {
  const { capture = false, clock = systemClock } = options

  return (inner) =>
    answer((request, run) => {
      const { label, session, metadata, tools, system } = request.params
      const { model = 'unknown', provider = 'unknown' } = inner.info ?? {}
      const about = defined({ callId: crypto.randomUUID() as string, model, provider, label, session, metadata })
      const fold = createFold()
      let started: { time: number; signal: AbortSignal } | undefined
      let firstTokenMs: number | undefined
      let previous: Frame | undefined

      function open(own: Run): AsyncIterable<Frame> {
        started = { time: clock.now(), signal: own.signal }
        const content = capture && snapshot(defined({ messages: request.messages, tools, system }))
        report({ type: 'llm.request', ...about, time: started.time, ...content })
        return inner(requestFrames(request), own)
      }

      function onFrame(frame: Frame): void {
        if (!started) return
        // A reader that leaves after the STEP has had the whole reply.
        if (frame.type === 'ABORT' && previous?.type === 'STEP' && started.signal.aborted && !run?.signal?.aborted) {
          fold.add(end(previous.content.reason))
          return finish(true)
        }
        previous = frame
        fold.add(frame)
        if (isProvisional(frame)) firstTokenMs ??= clock.now() - started.time
        // A fallback or an alias may have answered.
        if (frame.type === 'STEP') {
          Object.assign(about, defined({ model: frame.content.model, provider: frame.content.provider }))
        }
        if (isTerminal(frame)) finish()
      }

      function finish(isWhole = false): void {
        if (!started) return
        const { time: startTime, signal } = started
        started = undefined
        const time = clock.now()
        const { text, reasoning, toolCalls, usage, reason, error, detail, responseId } = fold.result()
        const outcome = defined({ ...about, time, durationMs: time - startTime, firstTokenMs, usage })
        // Supervision fires the signal with the reason of a cancel, with what was thrown, or when the reader leaves.
        if (signal.aborted && !isWhole) report({ type: 'llm.error', ...outcome, error: signal.reason })
        else if (error) report({ type: 'llm.error', ...outcome, error: new HarnessError(snapshot(error)) })
        else if (reason === 'aborted') {
          report({ type: 'llm.error', ...outcome, error: new DOMException(detail ?? 'aborted', 'AbortError') })
        } else {
          report({
            type: 'llm.response',
            ...outcome,
            ...defined({ reason, responseId }),
            ...(capture && snapshot({ text, reasoning, toolCalls })),
          })
        }
      }

      return superviseRun(open, run, { onFrame, onClose: finish })
    })
}

/** Reports the `diagnostic` events of the layers inside it. */
export function diagnostics(report: (event: ObservedEvent) => void, options: ObserveOptions): Layer {
  const { capture = false, clock = systemClock } = options

  return (inner) =>
    answer(
      passingThrough(async function* (asked, run) {
        const { session, metadata } = asked.params
        const rest = passUntil(inner(requestFrames(asked), run), isDiagnostic)
        for (let frame; (frame = yield rest);) {
          const { request, response, ...facts } = snapshot(((frame as Frame<'EVENT'>).content.data ?? {}) as Diagnostic)
          const about = defined({ time: clock.now(), session, metadata })
          report({ ...facts, ...about, ...(capture && { request, response }), type: 'llm.diagnostic' })
          yield frame
        }
      }),
    )
}
