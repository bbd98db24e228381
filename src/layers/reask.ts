import { assertFunction } from '../core/checks.ts'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { aborted, truncated } from '../frames/errors.ts'
import { end, error, reset } from '../frames/factories.ts'
import { createFold, type Result } from '../frames/fold.ts'
import { isTerminal, usageOf } from '../frames/guards.ts'
import { toMessage, type Message } from '../frames/messages.ts'
import type { Frame, Frames, Terminal } from '../frames/types.ts'
import { addUsage, type Usage } from '../frames/usage.ts'
import { raceSignal } from '../streams/signals.ts'
import { diagnostic, isDiagnostic, isModelsOwn, whyEmpty } from './diagnostic.ts'
import { hasContent, ranOutOfRoom, withMoreRoom } from './escalation.ts'
import { countRejection, USUAL_ATTEMPTS, withQuestion } from './question.ts'
import { assertAtLeastOne } from './shared.ts'

export interface ReaskOptions {
  /** The first attempt included: 3 by default, after those that a catalogue's models get before their fallback. */
  maxAttempts?: number
  /** How far `maxTokens` may be raised: 64,000 by default. */
  maxTokensCap?: number
}

/** Nothing accepts a reply, `output` accepts it and goes on its END, and `problem` tells the model what is wrong. */
export type Verdict = { problem: string } | { output: unknown } | undefined

/**
 * Judges each reply before its STEP makes it final. One that is rejected is reported in a `diagnostic` EVENT and
 * retracted. Then the model is asked again: with more room if it ran out, and otherwise with the problem.
 * A refusal is only reported.
 */
export function reask(
  judge: (reply: Result, request: ModelRequest) => Verdict | Promise<Verdict>,
  { maxAttempts, maxTokensCap = 64_000 }: ReaskOptions = {},
): Layer {
  assertFunction(judge, 'reask: the judge')
  if (maxAttempts !== undefined) assertAtLeastOne(maxAttempts, 'maxAttempts')
  assertAtLeastOne(maxTokensCap, 'maxTokensCap')

  return (inner) =>
    answer(async function* (first, outer) {
      const { question, run } = withQuestion(outer)
      let limit = maxAttempts ?? USUAL_ATTEMPTS
      for (let request = first, attempt = 1; ; attempt++) {
        question.reject = undefined
        const { step, terminal, reply, kept } = yield* holdLastStep(inner(requestFrames(request), run))
        const held = step ? [step] : []
        if (terminal.type !== 'END' || !isModelsOwn(reply)) return yield* [...held, terminal]

        const usage = sumUsage([...held, terminal])
        let verdict: Verdict
        try {
          if (reply.reason !== 'refusal') verdict = await raceSignal(judge(reply, request), run.signal)
        } catch (thrown) {
          if (!run.signal.aborted) throw thrown
        }
        if (run.signal.aborted) return yield aborted(run.signal, usage)

        const report = (problem: string): Frame => diagnostic({ problem, attempt }, request, reply, step?.content)
        if (!verdict || !('problem' in verdict)) {
          yield* held
          if (!hasContent(reply)) yield report(whyEmpty(reply))
          return yield verdict ? end(reply.reason, { ...terminal.content, ...verdict }) : terminal
        }

        yield report(verdict.problem)
        const failure = { message: verdict.problem, source: 'reask', kind: 'unusable_reply', retryable: false }
        yield reset({ reason: 'reask', error: failure, attempt, ...(usage && { usage }) })
        if (countRejection(question) && maxAttempts === undefined) limit++
        if (attempt >= limit) {
          const message = `No usable reply in ${attempt} ${attempt > 1 ? 'attempts' : 'attempt'}. ${failure.message}`
          return yield error({ ...failure, message, attempts: attempt, cause: failure })
        }
        if (run.signal.aborted) return yield aborted(run.signal)

        const messages = [...request.messages, ...kept]
        request = ranOutOfRoom(reply)
          ? { messages, params: withMoreRoom(request.params, maxTokensCap, inner.info?.settings) }
          : { messages: [...messages, ...feedback(reply, verdict.problem)], params: request.params }
      }
    })
}

/** When length or reasoning leaves a reply with nothing usable, asks again with twice the room and less reasoning. */
export function escalate(options?: ReaskOptions): Layer {
  const problem = 'The model used up its output before it gave an answer.'
  return reask((reply) => (ranOutOfRoom(reply) && !hasContent(reply) ? { problem } : undefined), options)
}

interface Attempt {
  step?: Frame<'STEP'>
  terminal: Terminal
  reply: Result
  /** What became final before the last step, where the stage inside takes several. */
  kept: Message[]
}

async function* holdLastStep(frames: Frames): AsyncGenerator<Frame, Attempt> {
  const fold = createFold()
  let step: Frame<'STEP'> | undefined
  let terminal: Terminal | undefined
  for await (const frame of frames) {
    if (isTerminal(frame)) {
      terminal ??= frame
      continue
    }
    if (step && isDiagnostic(frame)) continue // It is about the reply in hand, which is reported once it is judged.
    if (step && frame.type !== 'EVENT' && frame.type !== 'STATE') {
      fold.add(step)
      yield step
      step = undefined
    }
    if (frame.type === 'STEP') {
      step = frame
    } else {
      fold.add(frame)
      yield frame
    }
  }
  terminal ??= truncated('harness')
  const kept = fold.result().messages.filter((each) => each.role !== 'assistant' || !each.interrupted)
  if (step) fold.add(step)
  fold.add(terminal)
  return { step, terminal, reply: fold.result(), kept }
}

function sumUsage(frames: Frame[]): Usage | undefined {
  const usages = frames.flatMap((frame) => usageOf(frame) ?? [])
  return usages.length > 0 ? usages.reduce(addUsage) : undefined
}

/** The rejected reply goes back as text alone, since a call would need a result. */
function feedback({ text }: Result, problem: string): Message[] {
  const said = text.trim() === '' ? [] : [toMessage({ role: 'assistant', content: text })]
  return [...said, toMessage({ role: 'user', content: `Your reply could not be used. ${problem}\nAnswer again.` })]
}
