import { assertPositive } from '../core/checks.ts'
import { wrap } from '../core/compose.ts'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import { supervise } from '../core/supervise.ts'
import type { Layer, Run, Stage } from '../core/types.ts'
import { error } from '../frames/factories.ts'
import { isProvisional, isTerminal, usageOf } from '../frames/guards.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { addUsage, type Usage } from '../frames/usage.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'

/** How long a stopped model call has to report its usage. */
const MODEL_GRACE_MS = 100

/** An idle timeout that is in force, as the layers inside it see it. */
interface Watch {
  layer: Layer
  /** Stops its timer, until the function that it returns is called. */
  pause(): () => void
}

const WATCHES = Symbol('idle timeouts')

type WatchedRun = Run & { [WATCHES]?: Watch[] }

/**
 * Fails a model call, retryably, when its provider has been silent for `ms` (5 minutes by default).
 * Time that the reader takes does not count, and `run.keepAlive()` counts as a sign of life.
 * Around `retry`, `fallback` or `limiter`, it times each of their calls and none of their waits.
 */
export function idleTimeout(ms = 300_000, { clock = systemClock }: { clock?: Clock } = {}): Layer {
  assertPositive(ms, 'idleTimeout: ms')
  const message = `The model was silent for ${ms} ms`

  const layer: Layer = (inner) =>
    answer(async function* (request, run: WatchedRun | undefined) {
      let waitingSince: number | undefined
      let callOff: (() => void) | undefined
      let pauses = 0
      let isExpired = false
      let usage: Usage | undefined

      // One timer checks a timestamp, which costs far less than a new timer for each frame.
      function check(): void {
        callOff = undefined
        if (waitingSince === undefined || pauses > 0 || run?.signal?.aborted) return
        const left = waitingSince + ms - clock.now()
        isExpired = left <= 0
        if (isExpired) reply.cancel(new DOMException(message, 'TimeoutError'))
        else callOff = clock.after(left, check)
      }

      function startWaiting(): void {
        waitingSince = clock.now()
        callOff ??= clock.after(ms, check)
      }

      function stopTimer(): void {
        callOff?.()
        callOff = noop
      }

      function keepAlive(): void {
        if (waitingSince !== undefined) waitingSince = clock.now()
        run?.keepAlive?.()
      }

      function pause(): () => void {
        pauses++
        return () => {
          if (--pauses === 0 && waitingSince !== undefined) startWaiting()
        }
      }

      const watched = { ...run, keepAlive, [WATCHES]: [...(run?.[WATCHES] ?? []), { layer, pause }] }
      const reply = supervise((signal) => inner(requestFrames(request), { ...watched, signal }), {
        signal: run?.signal,
        graceMs: MODEL_GRACE_MS,
        onClose: stopTimer,
      })
      try {
        for (;;) {
          startWaiting()
          const next = await reply.next()
          waitingSince = undefined
          if (next.done) return
          const frame: Frame = next.value
          if (!isExpired || !(isProvisional(frame) || frame.type === 'STEP' || isTerminal(frame))) {
            yield frame
            continue
          }
          // What comes too late must not become final, or the call could not be repeated. It is still billed.
          usage = usage ? addUsage(usage, usageOf(frame)) : usageOf(frame)
          if (!isTerminal(frame)) continue
          yield error({ message, source: 'idleTimeout', kind: 'timeout', retryable: true, ...(usage && { usage }) })
        }
      } finally {
        await reply.return()
      }
    })
  return layer
}

export interface Caller {
  call(model: Stage, request: ModelRequest): Frames
  release(): void
}

/**
 * For a layer that waits, or makes several calls. Until `release`, the idle timeouts around it time each `call`
 * instead. So a stall fails one attempt and not the whole layer, which would start again from its first attempt.
 */
export function takeOverIdleTimeouts(run: WatchedRun | undefined): Caller {
  const watches = run?.[WATCHES] ?? []
  const resumes = watches.map((watch) => watch.pause())
  const layers = watches.map(({ layer }) => layer)
  const unwatched = watches.length > 0 ? { ...run!, [WATCHES]: [] } : run
  return {
    call: (model, request) => (layers.length > 0 ? wrap(model, ...layers) : model)(requestFrames(request), unwatched),
    release: () => resumes.forEach((resume) => resume()),
  }
}
