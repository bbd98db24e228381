import { assertFunction, assertPositive } from '../../core/checks.ts'
import { answer, forward, requestFrames, type ModelRequest } from '../../core/request.ts'
import type { Layer, Run, Stage } from '../../core/types.ts'
import type { Extension } from '../../parts/extension.ts'
import { aborted, createHarnessErrorFrame, describeError } from '../../frames/errors.ts'
import { privateEvent } from '../../frames/events.ts'
import { error, event, reset } from '../../frames/factories.ts'
import type { Message } from '../../frames/messages.ts'
import type { Frame } from '../../frames/types.ts'
import { notesFor } from '../../parts/scope-keys.ts'
import { applyPlan, makePlan, type Plan } from './plan.ts'
import { createPlans, type SavedPlan } from './plans.ts'
import { summarise } from './summarise.ts'
import { estimateTokens, measure, type CountTokens } from './transcript.ts'

export interface CompactionOptions {
  /** Writes the summaries. By default it is the model inside the layer. */
  model?: Stage
  /** In tokens. By default it is the model's own. With neither, only a `context_overflow` error starts compaction. */
  contextWindowSize?: number
  /** The share of the window that a request may fill: 0.8 by default. */
  threshold?: number
  /** Added to what the summary model is told. */
  instructions?: string
  /** Replaces the estimate of one token for 3.5 bytes. */
  countTokens?: CountTokens
}

/** The share of a request that is aimed for, after the provider found it too long. */
const AFTER_OVERFLOW = 0.6
const MIN_PIECE_TOKENS = 2000

/**
 * Keeps the requests of a long conversation within the context window. It changes only what the model is
 * sent. Without an agent, put its `layer` around the model, outside its retries.
 */
export function compaction(options: CompactionOptions = {}): Extension & { layer: Layer } {
  const { model, contextWindowSize, threshold = 0.8, countTokens: count = estimateTokens } = options
  if (model !== undefined) assertFunction(model, 'compaction: model')
  if (contextWindowSize !== undefined) assertPositive(contextWindowSize, 'compaction: contextWindowSize')
  if (!(threshold > 0 && threshold <= 1)) {
    throw new RangeError(`compaction: threshold must be above 0 and at most 1, not ${threshold}`)
  }
  assertFunction(count, 'compaction: countTokens')

  const layer: Layer = (inner) => {
    const plans = createPlans()
    const window = contextWindowSize ?? inner.info?.contextWindowSize ?? Infinity

    return answer(async function* (request, run) {
      const { messages, params } = request
      const notes = notesFor(request, run)
      const noted = notes?.get('compaction') ?? (params.notes as { compaction?: unknown } | undefined)?.compaction
      let known: Plan
      try {
        known = plans.find(messages, noted as SavedPlan | undefined)
      } catch (thrown) {
        return yield createHarnessErrorFrame(thrown, 'compaction')
      }
      const attempt = createAttempt(request, known, { ...options, model: model ?? inner, countTokens: count }, run)
      const loaded = params.tools?.filter(({ deferLoading }) => !deferLoading)
      const fixed = count(JSON.stringify([params.system, loaded, params.outputSchema]))
      const room = Math.min(window * threshold, window - (params.maxTokens ?? 0)) - fixed
      // Sizes are estimates, so a request that cannot be made to fit is still the provider's to refuse.
      if (room > 0 && room < Infinity && attempt.size() > room) yield* attempt.compact(room)

      while (!run?.signal?.aborted) {
        let isFinal = false
        const reply = inner(requestFrames({ messages: attempt.messages(), params }), run)
        const terminal = yield* forward(reply, ({ type }) => (isFinal ||= type === 'STEP'))
        if (terminal.type !== 'ERROR' || terminal.content.kind !== 'context_overflow' || isFinal) {
          const saved = attempt.plan !== known && plans.save(messages, attempt.plan)
          if (saved) notes?.set('compaction', saved)
          return yield terminal
        }

        const { usage, ...cause } = terminal.content
        yield reset({ reason: 'compaction', error: cause, ...(usage && { usage }) })
        if ((yield* attempt.compact(attempt.size() * AFTER_OVERFLOW)) || run?.signal?.aborted) continue
        const why =
          attempt.problem ??
          `what is left is the latest message (about ${measure(messages.slice(-1), count)} tokens) ` +
            `and the system prompt and tools (about ${fixed})`
        const message = `The request is too long, and compaction cannot shorten it further: ${why}`
        return yield error({ message, source: 'compaction', kind: 'context_overflow', retryable: false, cause })
      }
      yield aborted(run.signal)
    })
  }
  return { name: 'compaction', modelLayers: [layer], layer }
}

/** One model call's request, as it gets shorter. */
interface Attempt {
  plan: Plan
  /** Why there is no summary, once one has failed. */
  problem?: string
  messages(): Message[]
  size(): number
  /** Says whether the request got shorter. */
  compact(room: number): AsyncGenerator<Frame, boolean>
}

function createAttempt(
  { messages, params: { metadata } }: ModelRequest,
  plan: Plan,
  { model, instructions, countTokens: count }: CompactionOptions & { model: Stage; countTokens: CountTokens },
  run: Run | undefined,
): Attempt {
  async function* compact(room: number): AsyncGenerator<Frame, boolean> {
    const window = model.info?.contextWindowSize
    const pieceTokens = window ? window / 2 : Math.max(room, MIN_PIECE_TOKENS)
    const next = yield* makePlan(messages, attempt.plan, {
      room,
      count,
      async *summarise(...task) {
        if (attempt.problem) return undefined
        try {
          return yield* summarise({ model, instructions, count, pieceTokens, metadata, run }, ...task)
        } catch (thrown) {
          attempt.problem = `the summary failed: ${describeError(thrown)}`
          if (!run?.signal?.aborted) yield privateEvent('compaction.failed', { message: describeError(thrown) })
          return undefined
        }
      },
    })
    const [tokensBefore, tokensAfter] = [attempt.size(), measure(applyPlan(messages, next), count)]
    if (tokensAfter >= tokensBefore || run?.signal?.aborted) return false
    attempt.plan = next
    yield event('compaction', { tokensBefore, tokensAfter, summarised: next.summarised })
    return true
  }

  const attempt: Attempt = {
    plan,
    compact,
    messages: () => applyPlan(messages, attempt.plan),
    size: () => measure(attempt.messages(), count),
  }
  return attempt
}
