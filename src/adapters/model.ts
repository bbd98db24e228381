/** What every adapter shares: the repair before a call, the reading at the reader's pace, and the one terminal. */
import { withInfo } from '../core/compose.ts'
import { passingThrough, passUntil, type Passing } from '../core/pass-through.ts'
import { answer, type ModelRequest } from '../core/request.ts'
import type { ModelFacts, ModelInfo } from '../core/model-info.ts'
import { warnIfMisspelt } from '../core/spelling.ts'
import type { Run, Stage } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { end, error, step } from '../frames/factories.ts'
import { DEFAULT_MAX_TOKENS, type Params } from '../frames/params.ts'
import type { ErrorKind, Frame, StopReason } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'
import { defined } from '../platform/defined.ts'
import { createBinder, type Bound } from './bound-thinking.ts'
import { createConnection } from './connection.ts'
import { cutShort, failure, toErrorContent } from './errors.ts'
import { watchForCuts } from './facts/cut-prompts.ts'
import type { Knowledge } from './facts/known.ts'
import { mergeFields } from './fields.ts'
import { createPreparer, type Target } from './prepare.ts'
import type { ModelSettings } from './provider.ts'
import type { Repaired } from './repair.ts'
import { ReplyReader } from './reply-reader.ts'
import { createReply, type Reply } from './reply.ts'

const MAX_REPLY_SIZE = 64 * 1024 * 1024

export interface Decoder<Chunk> {
  /** Takes one read. It throws to fail the call. */
  write(chunk: Chunk): void
  /** The stream has ended before the reply was complete. */
  end?(): void
}

export interface Adapter<Chunk> extends Knowledge, Target {
  /** Never shown in an error. */
  secrets?: string[]
  /** Follows the message of an `auth` error. */
  authHint?: string
  /** The kind of an unknown throw from `send` or its stream: `'network'` by default. */
  failureKind?: ErrorKind
  /** Translates a request, and gives the function that sends it. It throws to refuse the request. */
  prepare(request: Repaired, facts: ModelFacts): (signal: AbortSignal) => PromiseLike<ReadableStream<Chunk>>
  decode(reply: Reply): Decoder<Chunk>
}

export function createModel<Chunk>(adapter: Adapter<Chunk>, options: ModelSettings): Stage {
  const { info, current, rules, secrets, authHint, failureKind = 'network' } = adapter
  const { settings, joinPieces = true, maxReplySize = MAX_REPLY_SIZE } = options
  const origin = { provider: info.provider, model: info.model }
  const prepare = createPreparer(adapter, origin)
  const bind = info.boundThinking ? createBinder() : undefined
  const checkForCut = info.cutsPrompt ? watchForCuts(adapter) : undefined

  function usageOf(reply: Reply | undefined): { usage?: Usage } {
    const { contextWindowSize } = current()
    return reply?.usage ? { usage: { ...reply.usage, ...(contextWindowSize && { contextWindowSize }) } } : {}
  }

  function feed(decoder: Decoder<Chunk>, reply: Reply, run: Run | undefined, chunk: Chunk | undefined): void {
    run?.keepAlive?.()
    if (chunk === undefined) decoder.end?.()
    else decoder.write(chunk)
    if (reply.size > maxReplySize) throw failure('too_large', `The reply is over ${maxReplySize} characters long`)
    if (chunk === undefined && !reply.isComplete) throw cutShort()
  }

  /** Anthropic refuses a level or a cap that the model lacks, so it is asked about a model that the table lacks. */
  function needsLookUp({ reasoning, maxTokens = 0 }: Params): boolean {
    const dependsOnFacts = reasoning !== undefined || maxTokens > DEFAULT_MAX_TOKENS
    return dependsOnFacts && info.provider === 'anthropic' && info.maxOutputTokens === undefined
  }

  /** Before there is a reply, a throw can only be the request's fault. */
  function failed(thrown: unknown, reply: Reply | undefined): Frame {
    const content = toErrorContent(thrown, info.provider, reply ? failureKind : 'invalid_request', secrets)
    if (authHint && content.kind === 'auth') content.message += ` (${authHint})`
    return error({ ...content, ...usageOf(reply) })
  }

  async function* respond({ messages, params }: ModelRequest, run: Run | undefined): Passing {
    const connection = createConnection<Chunk>(run?.signal)
    let reply: Reply | undefined
    let reason: StopReason | undefined
    let problem: unknown
    let bound: Bound | undefined
    try {
      const given = { messages, params: withDefaults(params, settings) }
      if (needsLookUp(given.params)) await info.lookUp?.(run?.signal)
      bound = bind?.(given)
      const { request, events } = prepare(bound?.request ?? given, current())
      const cut = checkForCut?.(given, run?.signal)
      if (cut) await cut.expect()
      const send = adapter.prepare(request, current())
      for (const frame of events) yield frame
      reply = createReply(request, origin, rules.callIds, joinPieces)
      const decoder = adapter.decode(reply)
      await connection.open(send)
      if (cut) await cut.expect()
      const feedReply = feed.bind(undefined, decoder, reply, run)
      yield passUntil(new ReplyReader(connection, reply, feedReply, run?.signal, bound), () => false)
      await connection.linger()
      if (cut) await cut.confirm(reply.usage?.inputTokens)
      reason = reply.finish()
    } catch (thrown) {
      problem = thrown
    } finally {
      connection.close()
    }

    for (const frame of reply?.take() ?? []) if (!run?.signal?.aborted) yield bound ? bound.stamp(frame) : frame
    if (run?.signal?.aborted) return yield aborted(run.signal, usageOf(reply).usage)
    if (!reply || !reason) return yield failed(problem, reply)
    const { model, refusal } = reply
    const { responseId, logprobs } = reply.extras
    yield step(reason, {
      ...usageOf(reply),
      ...origin,
      ...(model && { model }),
      ...(refusal && { refusal }),
      ...(responseId && { responseId }),
      ...(logprobs && { logprobs }),
    })
    yield end(reason)
  }

  return asModel(answer(passingThrough(respond)), info, settings)
}

/** A bare model has no second turn in which to take steering. */
export function asModel(stage: Stage, info: ModelInfo, settings: Params | undefined): Stage {
  Object.keys(settings ?? {}).forEach(warnIfMisspelt)
  return Object.assign(withInfo(stage, withSettings(info, settings)), { takesSteering: false })
}

/** Only what escalation needs, since other settings may hold a key. */
export function withSettings(info: ModelInfo, given: Params | undefined): ModelInfo {
  const { maxTokens = info.settings?.maxTokens, reasoning = info.settings?.reasoning } = given ?? {}
  return maxTokens || reasoning ? { ...info, settings: { maxTokens, reasoning } } : info
}

function withDefaults(params: Params, defaults: Params | undefined): Params {
  if (!defaults) return params
  return {
    ...defaults,
    ...defined(params),
    providerOptions: mergeFields(defaults.providerOptions ?? {}, params.providerOptions) as Params['providerOptions'],
  }
}
