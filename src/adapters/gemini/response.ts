import type { Usage } from '../../frames/usage.ts'
import type { Candidate, GeminiChunk, GeminiPart, GeminiUsage } from '../../wire/gemini.ts'
import type { ToJson } from '../digits.ts'
import { failure, providerError } from '../errors.ts'
import type { EventHandler } from '../events.ts'
import { toUsage, type OpenCall, type Reply } from '../reply.ts'
import { readExtras } from './extras.ts'
import { addPartialArg } from './partial-args.ts'

const REFUSALS = /SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|ARMOR|LANGUAGE/

export function readChunks(reply: Reply): EventHandler<GeminiChunk> {
  const extras = readExtras(reply)
  /** A call whose arguments come value by value. */
  let streaming: { call: OpenCall; args: Record<string, unknown> } | undefined
  let hasCalls = false
  /** The last word counts: after running code, a model goes on past a STOP. */
  let ending: Pick<Candidate, 'finishReason' | 'finishMessage'> | undefined

  function endCall(isCut = false): void {
    if (!streaming) return
    reply.input(streaming.call, JSON.stringify(streaming.args))
    streaming.call.isCut = isCut
    streaming = undefined
    reply.closeCalls()
  }

  function readCall({ functionCall, thoughtSignature }: GeminiPart, toJson: ToJson): void {
    const { id, name, args, partialArgs = [], willContinue } = functionCall!
    if (name !== undefined || !streaming) {
      endCall()
      hasCalls = true
      const call = reply.openCall(id, name)
      call.mayBeRounded = true // The protocol holds each number as a double.
      if (thoughtSignature) call.opaque = { geminiFields: { thoughtSignature } }
      if (args !== undefined) {
        reply.input(call, toJson(args))
        return reply.closeCalls()
      }
      streaming = { call, args: {} }
    }
    for (const each of partialArgs) addPartialArg(streaming.args, each)
    if (!willContinue) endCall()
  }

  function readPart(part: GeminiPart, toJson: ToJson): void {
    if (part.functionCall) return readCall(part, toJson)
    const { text, thought, thoughtSignature } = part
    const signed = thoughtSignature ? { thoughtSignature } : undefined
    if (thought) {
      reply.reasoning(text)
      if (signed) reply.opaque({ geminiPart: { thought, ...signed } })
    } else if (text !== undefined || Object.keys(part).every((key) => key === 'thoughtSignature')) {
      reply.text(text)
      if (signed) reply.opaque({ geminiFields: signed })
    } else reply.opaque(extras.readPart(part))
  }

  function conclude({ finishReason: word = '', finishMessage }: NonNullable<typeof ending>): void {
    endCall(word !== 'STOP')
    extras.end()
    if (word === 'MAX_TOKENS') reply.reason = 'max_tokens'
    else if (REFUSALS.test(word)) {
      reply.reason = 'refusal'
      reply.refusal = finishMessage
    } else if (word !== 'STOP' && !(word === 'UNEXPECTED_TOOL_CALL' && hasCalls)) {
      // Such as a call that the model wrote badly. The next sample may be good.
      throw failure('server', `The provider stopped with the reason "${word}"`)
    }
    reply.isComplete = true
  }

  return {
    event(chunk, _, toJson) {
      const { candidates, promptFeedback, usageMetadata, modelVersion, responseId, error } = chunk
      reply.usage = (usageMetadata && readUsage(usageMetadata)) ?? reply.usage
      reply.model = modelVersion ?? reply.model
      reply.extras.responseId ??= responseId
      if (error) throw providerError(chunk)
      if (promptFeedback?.blockReason) {
        const { blockReason, blockReasonMessage = `The prompt was blocked: ${blockReason}` } = promptFeedback
        ending = { finishReason: 'SAFETY', finishMessage: blockReasonMessage }
      }
      const candidate = candidates?.find(({ index }) => !index)
      if (!candidate) return
      const parts = candidate.content?.parts ?? []
      for (const part of parts) readPart(part, toJson)
      extras.readCandidate(candidate)
      if (candidate.finishReason) ending = candidate
      else if (ending?.finishReason === 'STOP' && parts.some(({ text }) => text !== '')) ending = undefined
    },
    end() {
      if (ending) conclude(ending)
    },
  }
}

function readUsage(counts: GeminiUsage): Usage | undefined {
  const { promptTokenCount: prompt, candidatesTokenCount: answer, thoughtsTokenCount: thoughts } = counts
  if ((prompt ?? answer ?? thoughts) === undefined) return undefined
  const outputTokens = (answer ?? 0) + (thoughts ?? 0)
  const rest = Math.max(0, (counts.totalTokenCount ?? 0) - outputTokens)
  return toUsage({
    inputTokens: prompt === undefined ? rest : prompt + (counts.toolUsePromptTokenCount ?? 0),
    outputTokens,
    cacheReadTokens: counts.cachedContentTokenCount,
    reasoningTokens: thoughts,
  })
}
