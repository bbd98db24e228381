import { assertFunction, isCount } from '../core/checks.ts'
import { DEFAULT_MAX_ITERATIONS } from '../core/loop.ts'
import { answer, requestFrames } from '../core/request.ts'
import type { Inbox, Layer } from '../core/types.ts'
import { text } from '../frames/factories.ts'
import { createFold, type Result } from '../frames/fold.ts'
import { callsOf } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import type { Frame } from '../frames/types.ts'
import { isDeepEqual } from '../platform/equal.ts'

/** A run so far. `messages` are those that it has added, and `toolCalls` those of its last model call. */
export interface Progress extends Pick<Result, 'messages' | 'toolCalls' | 'usage' | 'iterations'> {
  /** `Infinity` where only a lifecycle knows the cap. */
  maxIterations: number
  params: Params
}

/** Gives the words to send to the model, or nothing. */
export type SteeringRule = (progress: Progress) => string | false | undefined

/** A layer around a loop. When tool results are about to go back to the model, each rule may add a user message. */
export function autoSteer(...rules: SteeringRule[]): Layer {
  rules.forEach((rule, index) => assertFunction(rule, `autoSteer: rule ${index + 1}`))

  return (inner) =>
    answer(async function* (request, run) {
      const fold = createFold()
      let { params } = request
      let advised = 0

      function advise(): Frame[] {
        const { messages, toolCalls, usage, iterations } = fold.result()
        const maxIterations = params.maxIterations ?? (run?.gate ? Infinity : DEFAULT_MAX_ITERATIONS)
        if (iterations === advised || iterations >= maxIterations) return []
        advised = iterations
        const progress = { messages, toolCalls, usage, iterations, maxIterations, params }
        return rules.map((rule) => rule(progress)).flatMap((words) => (words ? [text(words)] : []))
      }

      const inbox: Inbox = {
        ...run?.inbox,
        async take(last) {
          const frames = (await run?.inbox?.take(last)) ?? []
          for (const { type, content } of frames)
            if (type === 'PARAM') params = { ...params, [content.key]: content.value }
          return last ? frames : [...frames, ...advise()]
        },
      }

      const signal = run?.signal ?? new AbortController().signal
      for await (const frame of inner(requestFrames(request), { ...run, signal, inbox })) {
        fold.add(frame)
        yield frame
      }
    })
}

/**
 * A rule for `autoSteer` that tells the model when it has made the same call in `times` replies in a row: 3 by default.
 */
export function repeatedCall({ times = 3, message }: { times?: number; message?: string } = {}): SteeringRule {
  if (!isCount(times) || times < 2) throw new RangeError('repeatedCall: times must be a whole number, 2 or more')

  return ({ messages, toolCalls }) => {
    const replies = messages.filter((each) => each.role === 'assistant')
    const repeated = toolCalls.find(({ name, input }) => {
      const lastWithout = replies.findLastIndex(
        (reply) => !callsOf(reply).some((call) => call.name === name && isDeepEqual(call.input, input)),
      )
      return (replies.length - 1 - lastWithout) % times === 0
    })
    if (!repeated) return undefined
    return (
      message ?? `You keep calling ${repeated.name} with the same input. Use the result you have, or try another way.`
    )
  }
}

/** A rule for `autoSteer` that warns the model once, when only `remaining` model calls are left: 2 by default. */
export function nearingCap({ remaining = 2, message }: { remaining?: number; message?: string } = {}): SteeringRule {
  if (!isCount(remaining) || remaining < 1)
    throw new RangeError('nearingCap: remaining must be a whole number, 1 or more')

  return ({ iterations, maxIterations }) => {
    if (iterations !== Math.max(1, maxIterations - remaining)) return undefined
    const left = maxIterations - iterations
    return message ?? `You have ${left} ${left === 1 ? 'reply' : 'replies'} left. Finish up and give your answer.`
  }
}
