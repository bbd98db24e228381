import { assertCalled } from '../../core/checks.ts'
import { passingThrough, passUntil } from '../../core/pass-through.ts'
import { answer, requestFrames, type ModelRequest } from '../../core/request.ts'
import type { Layer } from '../../core/types.ts'
import { aborted, createHarnessErrorFrame } from '../../frames/errors.ts'
import { event, reset } from '../../frames/factories.ts'
import { isProvisional } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { COMPACTS } from '../../parts/scope-keys.ts'
import { isDeepEqual } from '../../platform/equal.ts'
import { assertAtLeastOne, isFinal } from '../shared.ts'
import { applyLessons, type Lessons } from './lessons.ts'
import { createMemory, mergeLessons } from './memory.ts'
import { isRefusal, repairsFor, type Repair } from './repairs.ts'

export interface RecoverOptions {
  /** The most calls to make for one request, the first included: 8 by default. */
  maxAttempts?: number
}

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
  const { maxAttempts = 8 } = options
  assertAtLeastOne(maxAttempts, 'recover: maxAttempts')

  return (inner) => {
    const { info } = inner
    const memory = createMemory(info)

    return answer(
      passingThrough(async function* (given, run) {
        let known: Lessons
        try {
          known = await memory.recall(given, run)
        } catch (thrown) {
          return yield createHarnessErrorFrame(thrown, 'recover')
        }
        const withRepairs = (repairs: Repair[]): Lessons =>
          mergeLessons(known, ...repairs.map(({ lessons }) => lessons))
        const tried: ModelRequest[] = [applyLessons(given, known, info)]
        let trying: Repair[] = []
        let refusal: { cause: string; source: string; untried: Repair[][] } | undefined

        for (;;) {
          const sent = tried.at(-1)!
          let failed: Frame<'ERROR'> | undefined
          let isKept = false
          const rest = passUntil(inner(requestFrames(sent), run), (frame) => {
            isKept ||= isFinal(frame)
            return frame.type === 'ERROR' || trying.length > 0
          })
          for (let frame; (frame = yield rest);) {
            if (frame.type === 'ERROR' && !isKept && isRefusal(frame.content)) {
              failed = frame
              continue
            }
            if (trying.length > 0 && (isProvisional(frame) || frame.type === 'STEP' || frame.type === 'END')) {
              await memory.learn((known = withRepairs(trying)), refusal!.source, given, run)
              for (const { kind, message } of trying.splice(0)) yield event('repair', { kind, message })
            }
            yield frame
          }
          if (!failed) return

          const { usage, ...failure } = failed.content
          if (run?.signal?.aborted) return yield aborted(run.signal, usage)
          const cause = `${failure.refusal?.cause ?? failure.kind} ${failure.refusal?.limit}`
          // Another complaint means that the first is cured, so what was being tried stays.
          if (refusal?.cause !== cause) {
            const { blocks = [], words = [] } = withRepairs(trying)
            const situation = { failure, given, sent, info, gone: new Set([...blocks, ...words]) }
            const circumstances = { unanswered: memory.unanswered(given, run), isCompacted: COMPACTS.get(run) === true }
            const untried = repairsFor({ ...situation, ...circumstances }).map((repairs) => [...trying, ...repairs])
            refusal = { cause, source: failure.source, untried }
          }

          const requestFor = (repairs: Repair[]): ModelRequest => applyLessons(given, withRepairs(repairs), info)
          const isNew = (request: ModelRequest): boolean => !tried.some((each) => isDeepEqual(each, request))
          const left = refusal.untried.filter((repairs) => isNew(requestFor(repairs)))
          // The last try is the most thorough, so the limit never stands between a conversation and its way out.
          const next = tried.length === maxAttempts - 1 ? left.at(-1) : left[0]
          if (!next || tried.length >= maxAttempts) {
            memory.giveUp(given, run)
            return yield failed
          }
          trying = [...next]
          yield reset({ reason: 'repair', error: failure, attempt: tried.length, ...(usage && { usage }) })
          tried.push(requestFor(next))
        }
      }),
    )
  }
}
