/** What `reask`, `requireReply` and a catalogue's model share, so that a rejected reply counts as a failed attempt of that model. */
import { scopeKey } from '../core/scope.ts'
import type { Run } from '../core/types.ts'

/** One request, through all the attempts at a usable reply to it. */
export interface Question {
  runId?: string
  /** For each list of aliases: the one to ask next, and how many of its attempts have failed. */
  progress: Map<string, Progress>
  /** Set by the model that was asked last, for `countRejection`. */
  reject?: () => boolean
}

export interface Progress {
  at: number
  failed: number
}

/** The attempts at a usable reply that a model with no fallback gets. */
export const USUAL_ATTEMPTS = 3

const QUESTION = scopeKey<Question>('question')

/** The count of attempts at a usable reply that a layer further out began, if any. A child run has its own. */
export function questionOf(run: Run | undefined): Question | undefined {
  const question = QUESTION.get(run)
  return question?.runId === run?.scope?.id ? question : undefined
}

/** Counts the last reply as a failed attempt of its model, and says whether that model has a fallback. */
export function countRejection(question: Question): boolean {
  return question.reject?.() ?? false
}

/** For a stage that counts its attempts itself, so that a `reask` inside it does not count them again. */
export function withoutQuestion(run: Run | undefined): Run | undefined {
  return QUESTION.get(run) ? QUESTION.provide(run, undefined) : run
}

/**
 * For a layer that rejects replies, as `reask` does: the count of attempts at a usable reply, and the run to pass to
 * the inner stage. It joins the count of a layer further out, or begins one.
 */
export function withQuestion(outer: Run | undefined): { question: Question; run: Run } {
  const question: Question = questionOf(outer) ?? { progress: new Map() }
  const run = QUESTION.provide(outer, question)
  question.runId = run.scope.id
  return { question, run }
}
