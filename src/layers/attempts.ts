/** How a layer that waits, or makes several calls, gets along with a timeout around it that is meant for one call. */
import { wrap } from '../core/compose.ts'
import { requestFrames, type ModelRequest } from '../core/request.ts'
import { scopeKey } from '../core/scope.ts'
import type { Layer, Run, Stage } from '../core/types.ts'
import type { ErrorContent, Frames } from '../frames/types.ts'

/** A layer around, such as an idle timeout, that would rather apply to each attempt. */
export interface PerAttempt {
  layer: Layer
  /** Suspends it where it stands, until the function that this returns is called. */
  pause(): () => void
}

/**
 * The layers, outermost first, that want to go around each attempt of a `retry`, `fallback` or `limiter` inside them.
 * `idleTimeout` adds itself here, and `beginAttempts` applies them.
 */
export const PER_ATTEMPT = scopeKey<PerAttempt[]>('layers for each attempt')

/** A status that `recover` has found to mean a refusal of this request, so that `retry` does not wait it out. */
export const REFUSING_STATUS = scopeKey<ErrorContent['status']>('status of a refusal')

export interface Attempts {
  call(model: Stage, request: ModelRequest): Frames
  /** Call it when there will be no more attempts. */
  release(): void
}

/**
 * For a layer that waits, or makes several calls, as `retry` does. Until `release`, the idle timeouts around it time each
 * `call` and none of its waits. So a stall fails one attempt, and not the whole layer.
 */
export function beginAttempts(run: Run | undefined): Attempts {
  const around = PER_ATTEMPT.get(run) ?? []
  const resumes = around.map(({ pause }) => pause())
  const layers = around.map(({ layer }) => layer)
  const inner = around.length > 0 ? PER_ATTEMPT.provide(run, []) : run
  return {
    call: (model, request) => wrap(model, ...layers)(requestFrames(request), inner),
    release: () => resumes.forEach((resume) => resume()),
  }
}
