import { assertFunction } from '../core/checks.ts'
import { withInfo } from '../core/compose.ts'
import { answer, forward } from '../core/request.ts'
import type { Layer, Stage } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { error, reset } from '../frames/factories.ts'
import type { ErrorContent } from '../frames/types.ts'
import { beginAttempts } from './attempts.ts'
import { commonInfo, isFinal } from './shared.ts'

/**
 * When the model inside ends with an ERROR, of any kind, gives the request to each of `models` in turn.
 * It does so at once. To do so after N attempts, put `retry({ maxAttempts: N })` inside it.
 *
 * @example
 * const reliable = wrap(model, fallback(resolveModel('ollama/qwen3')), retry({ maxAttempts: 3 }))
 */
export function fallback(...models: Stage[]): Layer {
  if (models.length === 0) throw new TypeError('fallback: give at least one model')
  models.forEach((each, index) => assertFunction(each, `fallback: model ${index + 1}`))

  return (inner) => {
    if (typeof inner !== 'function') throw new TypeError('fallback is a layer: write wrap(first, fallback(second))')
    const all = [inner, ...models]
    const stage = answer(async function* (request, run) {
      const failures: ErrorContent[] = []
      const { call, release } = beginAttempts(run)
      try {
        for (const model of all) {
          let isKept = false
          const terminal = yield* forward(call(model, request), (frame) => (isKept ||= isFinal(frame)))
          if (terminal.type !== 'ERROR' || isKept) return yield terminal

          const { usage, ...failure } = terminal.content
          if (run?.signal?.aborted) return yield aborted(run.signal, usage)
          failures.push(failure)
          if (failures.length === all.length) return yield error({ ...summarise(failures), ...(usage && { usage }) })
          yield reset({ reason: 'fallback', error: failure, attempt: failures.length, ...(usage && { usage }) })
          if (run?.signal?.aborted) return yield aborted(run.signal)
        }
      } finally {
        release()
      }
    })
    return withInfo(stage, commonInfo(all))
  }
}

function summarise(failures: ErrorContent[]): ErrorContent {
  const last = failures.at(-1)!
  const wasRetried = failures.some(({ attempts }) => attempts !== undefined)
  return {
    // A spare model with a bad key must not stop a retry from waiting out the first model's overload.
    ...(failures.findLast(({ retryable }) => retryable) ?? last),
    message: `Every model failed. ${failures.map(({ source, message }) => `${source}: ${message}`).join('; ')}`,
    cause: last,
    ...(wasRetried && { attempts: failures.reduce((sum, { attempts = 1 }) => sum + attempts, 0) }),
  }
}
