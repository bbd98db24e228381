import { withInfo, wrap } from '../core/compose.ts'
import { answer, requestFrames } from '../core/request.ts'
import type { Layer, Stage } from '../core/types.ts'
import { fallback } from '../layers/fallback.ts'
import { questionOf, withoutQuestion, type Progress, type Question } from '../layers/question.ts'
import { retry, type RetryOptions } from '../layers/retry.ts'

export interface Candidate {
  alias: string
  model: Stage
  spacing?: RetryOptions
  /** The failed attempts after which the next model takes over. The last model has no such limit. */
  fallbackAfter: number
}

const START: Progress = { at: 0, failed: 0 }

/** Asks each of several models until its attempts have failed, by an error or by a reply that a layer rejects. */
export function inTurn(candidates: Candidate[]): Stage {
  const key = JSON.stringify(candidates.map(({ alias }) => alias))

  function remaining(question?: Question): Stage {
    const from = question?.progress.get(key) ?? START
    const [first, ...spares] = candidates.slice(from.at).map(({ model, spacing, fallbackAfter }, index) => {
      const at = from.at + index
      const isLast = at === candidates.length - 1
      let attempts = index === 0 ? from.failed : 0

      function reject(): boolean {
        const isSpent = !isLast && attempts >= fallbackAfter
        question?.progress.set(key, isSpent ? { at: at + 1, failed: 0 } : { at, failed: attempts })
        return !isLast && fallbackAfter < Infinity
      }

      const counting: Layer = (inner) => (input, run) => {
        attempts++
        if (question) question.reject = reject
        return inner(input, withoutQuestion(run))
      }
      return wrap(model, retry(isLast ? spacing : { ...spacing, maxAttempts: fallbackAfter - attempts }), counting)
    })
    return spares.length > 0 ? wrap(first!, fallback(...spares)) : first!
  }

  const stage = answer((request, run) => remaining(questionOf(run))(requestFrames(request), run))
  return withInfo(stage, remaining().info)
}
