import { assertFunction, assertPositive } from '../../core/checks.ts'
import { passingThrough, passReply } from '../../core/pass-through.ts'
import { answer, requestFrames, type ModelRequest } from '../../core/request.ts'
import type { Layer, Run, Stage } from '../../core/types.ts'
import type { Extension } from '../../parts/extension.ts'
import { aborted, createHarnessErrorFrame, describeError } from '../../frames/errors.ts'
import { privateEvent } from '../../frames/events.ts'
import { end, error, event, reset } from '../../frames/factories.ts'
import type { Message } from '../../frames/messages.ts'
import type { Frame } from '../../frames/types.ts'
import { createPrefixes, type Prefix } from '../../layers/prefixes.ts'
import { COMPACTS, notesFor } from '../../parts/scope-keys.ts'
import { inSlices } from '../../streams/slices.ts'
import { assertVersion } from '../../storage/files.ts'
import { applyPlan, makePlan, NO_PLAN, type Plan } from './plan.ts'
import { isTooLong, summarise } from './summarise.ts'
import { createMeasure, estimateTokens, render, type CountTokens, type Measure } from './transcript.ts'

export interface CompactionOptions {
  /** Writes the summaries. By default it is the model inside the layer. */
  model?: Stage
  /** In tokens. By default it is the model's own. With neither, only a `context_overflow` error starts compaction. */
  contextWindowSize?: number
  /** The share of the window that a request may fill: 0.8 by default. */
  threshold?: number
  /** Added to what the summary model is told. */
  instructions?: string
  /** By default, one token for each 3.5 bytes. */
  countTokens?: CountTokens
}

/** The share of a request that is aimed for, after the provider found it too long. */
const AFTER_OVERFLOW = 0.6
const CHARS_PER_TOKEN = 4
const MIN_PIECE_TOKENS = 2000
/** A request that fits this window is sent without asking the service for the model's own. */
const SMALLEST_WINDOW = 2048
const NOTE_VERSION = 1

interface SavedPlan extends Plan, Prefix {
  version: number
}

/**
 * Keeps the requests of a long conversation within the context window. It changes only what the model is
 * sent. Without an agent, put its `layer` around the model, outside `recover` and `retry`. A request with the setting
 * `compact: true` is summarised at once, gets no answer, and ends with the reason `'compacted'`.
 *
 * @example
 * agent({ model, sessions, extensions: [compaction({ threshold: 0.8 })] })
 */
export function compaction(options: CompactionOptions = {}): Extension & { layer: Layer } {
  const { model, contextWindowSize, threshold = 0.8, countTokens: count = estimateTokens } = options
  if (model !== undefined) assertFunction(model, 'compaction: model')
  if (contextWindowSize !== undefined) assertPositive(contextWindowSize, 'compaction: contextWindowSize')
  if (!(threshold > 0 && threshold <= 1)) {
    throw new RangeError(`compaction: threshold must be above 0 and at most 1, not ${threshold}`)
  }
  assertFunction(count, 'compaction: countTokens')

  const { measure, measureAll, uncounted } = createMeasure(count)

  const layer: Layer = (inner) => {
    const plans = createPrefixes<SavedPlan>(render)

    /** The user's word, then the service's, then the table's. */
    async function windowFor(size: number, run: Run | undefined): Promise<number> {
      const { contextWindowSize: assumed, local, lookUp } = inner.info ?? {}
      if (contextWindowSize) return contextWindowSize
      const mayNotFit = size > (assumed && !local ? assumed : SMALLEST_WINDOW) * threshold
      return (mayNotFit && lookUp ? (await lookUp(run?.signal)).contextWindowSize : assumed) ?? Infinity
    }

    return answer(
      passingThrough(async function* (request, run) {
        const { messages, params } = request
        const notes = notesFor(request, run)
        const noted = (notes?.get('compaction') ?? Object(params.notes).compaction) as SavedPlan | undefined
        let known: Plan
        try {
          if (noted) assertVersion(noted.version, NOTE_VERSION, "The session's compaction note")
          known = (await plans.find(messages, noted)) ?? NO_PLAN
        } catch (thrown) {
          return yield createHarnessErrorFrame(thrown, 'compaction')
        }
        const settings = { ...options, model: model ?? inner, countTokens: count, measure, measureAll }
        const attempt = createAttempt(request, known, settings, run)

        async function save(): Promise<void> {
          if (attempt.plan === known) return
          const digest = await plans.digestOf(messages, attempt.plan.length)
          const saved = plans.keep({ ...attempt.plan, version: NOTE_VERSION, digest })
          notes?.set('compaction', saved)
        }

        const loaded = params.tools?.filter(({ deferLoading }) => !deferLoading)
        const fixed = count(JSON.stringify([params.system, loaded, params.outputSchema]))
        // The first turn of a long session has all of it to count.
        await inSlices(uncounted(attempt.messages), (message) => measure([message]) * CHARS_PER_TOKEN)
        const size = attempt.size()
        const window = await windowFor(size + fixed, run)
        // A cap that takes most of the window is lowered further in, so at most half is kept free for the reply.
        const room = Math.min(window * threshold, window - Math.min(params.maxTokens ?? 0, window / 2)) - fixed
        if (params.compact === true) {
          yield* attempt.compact(room > 0 ? room : size, true)
          await save()
          const problem =
            attempt.problem && error({ message: `Compaction stopped, since ${attempt.problem}`, source: 'compaction' })
          return yield run?.signal?.aborted ? aborted(run.signal) : problem || end('compacted')
        }
        // Sizes are estimates, so a request that cannot be made to fit is still the provider's to refuse.
        if (room > 0 && size > room) yield* attempt.compact(room)

        while (!run?.signal?.aborted) {
          let isFinal = false
          const reply = inner(requestFrames({ messages: attempt.messages, params }), COMPACTS.provide(run, true))
          const terminal = yield* passReply(reply, ({ type }) => (isFinal ||= type === 'STEP'))
          if (terminal.type !== 'ERROR' || !isTooLong(terminal.content) || isFinal) {
            await save()
            return yield terminal
          }

          const { usage, ...cause } = terminal.content
          yield reset({ reason: 'compaction', error: cause, ...(usage && { usage }) })
          if ((yield* attempt.compact(attempt.size() * AFTER_OVERFLOW)) || run?.signal?.aborted) continue
          const why =
            attempt.problem ??
            `what is left is the latest message (about ${measure(messages.slice(-1))} tokens) ` +
              `and the system prompt and tools (about ${fixed})`
          const message = `The request is too long, and compaction cannot shorten it further: ${why}`
          return yield error({ message, source: 'compaction', kind: 'context_overflow', retryable: false, cause })
        }
        yield aborted(run.signal)
      }),
      { sharesMessages: true },
    )
  }
  return { name: 'compaction', modelLayers: [layer], layer }
}

/** One model call's request, as it gets shorter. */
interface Attempt {
  plan: Plan
  /** Why there is no summary, once one has failed. */
  problem?: string
  /** As the plan leaves them. */
  messages: Message[]
  size(): number
  /** Says whether the request got shorter. */
  compact(room: number, isForced?: boolean): AsyncGenerator<Frame, boolean>
}

function createAttempt(
  { messages, params: { metadata } }: ModelRequest,
  plan: Plan,
  {
    model,
    instructions,
    countTokens: count,
    measure,
    measureAll,
  }: CompactionOptions & { model: Stage; countTokens: CountTokens; measure: Measure; measureAll: Measure },
  run: Run | undefined,
): Attempt {
  async function* compact(room: number, isForced = false): AsyncGenerator<Frame, boolean> {
    const window = model.info?.contextWindowSize
    const pieceTokens = window ? window / 2 : Math.max(Math.min(room, attempt.size()), MIN_PIECE_TOKENS)
    const next = yield* makePlan(messages, attempt.plan, {
      room,
      isForced,
      measure,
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
    const shorter = applyPlan(messages, next)
    const [tokensBefore, tokensAfter] = [attempt.size(), measure(shorter)]
    if (tokensAfter >= tokensBefore || run?.signal?.aborted) return false
    attempt.plan = next
    attempt.messages = shorter
    yield event('compaction', { tokensBefore, tokensAfter, summarised: next.summarised })
    return true
  }

  const attempt: Attempt = {
    plan,
    compact,
    messages: applyPlan(messages, plan),
    size: () => measureAll(attempt.messages),
  }
  return attempt
}
