import { assertCalled } from '../core/checks.ts'
import { passingThrough, passUntil, type Passing } from '../core/pass-through.ts'
import { answer, requestFrames } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { isEvent } from '../frames/events.ts'
import { error, reset } from '../frames/factories.ts'
import { isToolCall, usageOf } from '../frames/guards.ts'
import type { ErrorContent, Frame, Frames } from '../frames/types.ts'
import { followsUser, isSubstance, UNUSABLE } from '../frames/usable.ts'
import { addUsage, type Usage } from '../frames/usage.ts'
import { countRejection, USUAL_ATTEMPTS, withQuestion } from './question.ts'
import { assertAtLeastOne, isFinal } from './shared.ts'

export interface RequireReplyOptions {
  /** The first attempt included. By default it is 3, plus the attempts of each catalogue model that has a fallback. */
  maxAttempts?: number
}

interface Unusable {
  problem: Omit<ErrorContent, 'source'>
  usage?: Usage
}

/**
 * Asks again when a model answers a user with nothing, or stops to call a tool and gives no call. After the last attempt
 * that is an `empty_reply` ERROR. An empty reply after tool results passes, since it can be a real end.
 */
export function requireReply(options: RequireReplyOptions = {}): Layer {
  assertCalled(options, 'requireReply')
  const { maxAttempts } = options
  if (maxAttempts !== undefined) assertAtLeastOne(maxAttempts, 'requireReply: maxAttempts')

  return (inner) =>
    answer(
      passingThrough(async function* (request, outer) {
        const { question, run } = withQuestion(outer)
        let limit = maxAttempts ?? USUAL_ATTEMPTS
        for (let attempt = 1; ; attempt++) {
          question.reject = undefined
          const unusable = yield* judge(inner(requestFrames(request), run), followsUser(request.messages))
          if (!unusable) return
          const failure = { ...unusable.problem, source: inner.info?.provider ?? 'model' }
          const billed = unusable.usage && { usage: unusable.usage }
          if (run.signal.aborted) return yield aborted(run.signal, unusable.usage)
          yield reset({ reason: 'retry', error: failure, attempt, ...billed })
          if (countRejection(question) && maxAttempts === undefined) limit++
          if (attempt >= limit) return yield error({ ...failure, attempts: attempt })
        }
      }),
      { sharesMessages: true },
    )
}

/** Passes a reply on. A STEP that would make an unusable reply final is held back until the terminal confirms it. */
async function* judge(reply: Frames, mustSpeak: boolean): Passing<Unusable | undefined> {
  let hasSubstance = false
  let hasCall = false
  let isKept = false
  let unusable: Unusable | undefined
  let held: Frame<'STEP'> | undefined

  function problemOf(reason: string): Unusable['problem'] | undefined {
    if (isKept) return undefined
    if (reason === 'tool_use' && !hasCall) return UNUSABLE.noCall
    return reason === 'end' && mustSpeak && !hasSubstance ? UNUSABLE.empty : undefined
  }

  const rest = passUntil(reply, (frame) => {
    hasSubstance = frame.type !== 'RESET' && (hasSubstance || isSubstance(frame))
    hasCall = frame.type !== 'RESET' && (hasCall || isToolCall(frame) || isEvent(frame, 'reply.hosted_call'))
    if (held ?? unusable) return true
    if (frame.type === 'STEP' && problemOf(frame.content.reason)) return true
    isKept ||= isFinal(frame)
    return frame.type === 'END'
  })
  for (let frame; (frame = yield rest);) {
    if (unusable) continue
    if (frame.type === 'STEP' && !held && problemOf(frame.content.reason)) {
      held = frame
      continue
    }
    const problem = frame.type === 'END' && !frame.content?.pending?.length && problemOf(frame.content?.reason ?? 'end')
    if (problem) {
      const [first, second] = [held, frame].flatMap((each) => (each && usageOf(each)) ?? [])
      unusable = { problem, usage: first && addUsage(first, second) }
      continue
    }
    if (held && frame.type !== 'EVENT') {
      yield held
      held = undefined
      isKept = true
    }
    isKept ||= isFinal(frame)
    yield frame
  }
  if (held && !unusable) yield held
  return unusable
}
