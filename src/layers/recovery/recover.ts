import { assertCalled } from '../../core/checks.ts'
import { passingThrough, passUntil } from '../../core/pass-through.ts'
import { answer, requestFrames, type ModelRequest } from '../../core/request.ts'
import { scopeKey } from '../../core/scope.ts'
import type { Layer } from '../../core/types.ts'
import { aborted, createHarnessErrorFrame } from '../../frames/errors.ts'
import { error, event, reset } from '../../frames/factories.ts'
import { isProvisional } from '../../frames/guards.ts'
import type { ErrorContent, Frame } from '../../frames/types.ts'
import { COMPACTS, notesFor } from '../../parts/scope-keys.ts'
import { isDeepEqual } from '../../platform/equal.ts'
import { REFUSING_STATUS } from '../attempts.ts'
import { assertAtLeastOne, isFinal } from '../shared.ts'
import { applyLessons, type Lessons } from './lessons.ts'
import { createMemory, mergeLessons } from './memory.ts'
import { chooseTry, isRefusal, repairsFor } from './repairs.ts'
import type { Repair, Try } from './situation.ts'
import { holdTrial, mayBeRefusal } from './trial.ts'
import { createUnanswered } from './unanswered.ts'

export interface RecoverOptions {
  /** The most calls to make for one request, the first included: 8 by default. Telling a refusal from an outage adds two. */
  maxAttempts?: number
  /**
   * `'model'` by default. Around a `'loop'` it repairs only the first model call, and holds no trial, since that would
   * take the run's steering. It then leaves a refusal alone that a `recover` further in has seen.
   */
  around?: 'model' | 'loop'
}

const LOSSLESS = new Set<Repair['kind']>(['turns', 'system_prompt', 'output_cap', 'reasoning'])

/** Provided around a loop. A `recover` around the model marks it, so that the two never both spend calls on one refusal. */
const RECOVERED = scopeKey<{ isHandled: boolean }>('recovery further in')

/**
 * When a provider refuses a request, changes it and asks again: first its shape, its output cap or its stale reasoning,
 * then attachments from the oldest on, and last the words that an earlier run left unanswered. The user's latest
 * message is never changed. What worked is a `repair` EVENT, and later calls begin with it. Only requests change, and
 * nothing that is stored. It goes inside compaction and outside `retry`.
 *
 * @example
 * const turn = wrap(model, withTools(tools), recover(), retry())
 */
export function recover(options: RecoverOptions = {}): Layer {
  assertCalled(options, 'recover')
  const { maxAttempts = 8, around = 'model' } = options
  const isAroundLoop = around === 'loop'
  if (!isAroundLoop && around !== 'model') throw new TypeError("recover: around must be 'model' or 'loop'")
  assertAtLeastOne(maxAttempts, 'recover: maxAttempts')

  return (inner) => {
    const { info } = inner
    const memory = createMemory(info, around)
    const unanswered = createUnanswered()

    return answer(
      passingThrough(async function* (given, run) {
        let known: Lessons
        try {
          known = await memory.recall(given, run)
        } catch (thrown) {
          return yield createHarnessErrorFrame(thrown, 'recover')
        }
        const tried: ModelRequest[] = [applyLessons(given, known, info)]
        let trying: Repair[] = []
        let refusal: { cause: string; source: string; untried: Try[] } | undefined
        /** The status that this request got while a barer form of it was answered. */
        let suspected: number | undefined
        const furtherIn = { isHandled: false }
        let own = isAroundLoop ? RECOVERED.provide(run, furtherIn) : run
        const furtherOut = RECOVERED.get(run)
        if (furtherOut && notesFor(given, run)) furtherOut.isHandled = true

        const lessonsOf = (repairs: Repair[]): Lessons => mergeLessons(...repairs.map(({ lessons }) => lessons))
        const requestFor = ({ repairs }: Try): ModelRequest =>
          applyLessons(given, mergeLessons(known, lessonsOf(repairs)), info)

        /** What is being tried stays in each, since another complaint means that the first is cured. */
        function triesFor(failure: ErrorContent): Try[] {
          const { blocks = [], words = [] } = mergeLessons(known, lessonsOf(trying))
          const situation = { failure, given, sent: tried.at(-1)!, info, gone: new Set([...blocks, ...words]) }
          const circumstances = { unanswered: unanswered.find(given, run), isCompacted: COMPACTS.get(run) === true }
          const tries = repairsFor({ ...situation, ...circumstances })
          return tries.map((each) => ({ ...each, repairs: [...trying, ...each.repairs] }))
        }

        /** Of tries that give the same request the first stays, and it is broad if any of them is. */
        function keepNew(tries: Try[]): Try[] {
          const forms: { request: ModelRequest; first?: Try }[] = tried.map((request) => ({ request }))
          for (const each of tries) {
            const request = requestFor(each)
            const same = forms.find((form) => isDeepEqual(form.request, request))
            if (!same) forms.push({ request, first: { ...each } })
            else if (same.first) same.first.isNarrow &&= each.isNarrow
          }
          return forms.flatMap(({ first }) => first ?? [])
        }

        for (;;) {
          let failed: Frame<'ERROR'> | undefined
          /** The refusal of a model that a `fallback` inside went on from. */
          let passedOver: ErrorContent | undefined
          let isKept = false
          const rest = passUntil(inner(requestFrames(tried.at(-1)!), own), (frame) => {
            isKept ||= isFinal(frame)
            if (frame.type === 'RESET') passedOver ??= refusalBeforeFallback(frame)
            else if (frame.type === 'STEP' && frame.content.reason === 'max_tokens') memory.doubtCaps(given, run)
            return frame.type === 'ERROR' || trying.length > 0
          })
          for (let frame; (frame = yield rest);) {
            if (frame.type === 'ERROR' && !isKept) {
              failed = frame
              continue
            }
            if (trying.length > 0 && showsAnswer(frame)) {
              known = await memory.learn(known, lessonsOf(trying), refusal!.source, given, run)
              for (const { kind, message } of trying.splice(0)) yield event('repair', { kind, message })
            }
            yield frame
          }
          if (!failed) return

          const { usage, ...last } = failed.content
          const isRefused = isRefusal(last) || (suspected !== undefined && last.status === suspected)
          const failure = isRefused ? last : (passedOver ?? last)
          const isUnclear = !isRefused && !passedOver
          if (furtherIn.isHandled || (isUnclear && (isAroundLoop || !mayBeRefusal(last)))) return yield failed
          if (run?.signal?.aborted) return yield aborted(run.signal, usage)
          const retract = (billed = usage): Frame =>
            reset({ reason: 'repair', error: failure, attempt: tried.length, ...(billed && { usage: billed }) })

          if (isUnclear) {
            const isLasting = (last.attempts ?? 1) > 1 || unanswered.find(given, run).size > 0
            const barest = isLasting && !suspected && tried.length < maxAttempts && keepNew(triesFor(last)).at(-1)
            unanswered.add(given, run)
            if (!barest) return yield failed
            yield retract()
            const trial = await holdTrial(inner, requestFor(barest), REFUSING_STATUS.provide(run, last.status))
            if (run?.signal?.aborted) return yield aborted(run.signal, trial.usage)
            if (!trial.isAnswered) return yield error({ ...last, ...(trial.usage && { usage: trial.usage }) })
            // The outage may have just ended, so the same request gets all its retries again before it is blamed.
            suspected = last.status
            if (trial.usage) yield retract(trial.usage)
            continue
          }

          if (suspected) own = REFUSING_STATUS.provide(run, suspected)
          const cause = `${failure.refusal?.cause ?? failure.kind} ${failure.refusal?.limit}`
          if (refusal?.cause !== cause) refusal = { cause, source: failure.source, untried: triesFor(failure) }
          // A spare model that is down for now may take the request as it is.
          const mayLose = isRefused || !last.retryable
          const allowed = refusal.untried.filter(
            ({ repairs }) => mayLose || repairs.every(({ kind }) => LOSSLESS.has(kind)),
          )
          const next = chooseTry(keepNew(allowed), maxAttempts - tried.length)
          if (!next) {
            unanswered.add(given, run)
            return yield failed
          }
          trying = [...next.repairs]
          yield retract()
          tried.push(requestFor(next))
        }
      }),
      { sharesMessages: true },
    )
  }
}

function refusalBeforeFallback({ content }: Frame<'RESET'>): ErrorContent | undefined {
  return content?.reason === 'fallback' && content.error && isRefusal(content.error) ? content.error : undefined
}

/** A loop that is at its cap ends without asking the model. */
function showsAnswer(frame: Frame): boolean {
  if (frame.type === 'END') return frame.content?.reason !== 'max_iterations'
  return isProvisional(frame) || frame.type === 'STEP'
}
