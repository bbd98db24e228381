/** OpenAI's Chat Completions. The JSON answer and the stream are made of the same pieces. */
import { randomUUID } from 'node:crypto'
import { HarnessError } from '../../frames/errors.ts'
import { isToolCall, usageOf } from '../../frames/guards.ts'
import type { Frames } from '../../frames/types.ts'
import { addUsage, type Usage } from '../../frames/usage.ts'
import { STOPPED, toClientError } from '../errors.ts'
import { boolean, object, optional, type Fields } from '../fields.ts'
import { toSseResponse } from '../sse.ts'
import { convertedStream } from '../streams.ts'
import { failureOf, finishOf, irrevocable } from '../views.ts'
import { readChatRequest } from './chat-request.ts'
import type { HttpCall } from './protocol.ts'

interface Delta {
  content?: string
  refusal?: string
  tool_calls?: { index: number; id: string; type: 'function'; function: { name: string; arguments: string } }[]
}

interface Piece {
  delta: Delta
  finish_reason: string | null
  usage?: object
}

const FINISH_REASONS = { stop: 'stop', calls: 'tool_calls', limit: 'length', filter: 'content_filter' }

export function readChatCall(body: Fields): HttpCall {
  const request = readChatRequest(body)
  const streams = optional(body.stream, 'stream', boolean)
  const streamOptions = optional(body.stream_options, 'stream_options', object)
  const withUsage = optional(streamOptions?.include_usage, 'stream_options.include_usage', boolean)
  const isJson = request.params.outputSchema !== undefined
  const head = { id: `chatcmpl-${randomUUID()}`, created: Math.floor(Date.now() / 1000), model: body.model }

  return {
    request,
    respond(frames, options) {
      const buffer = options.buffer || !streams || isJson
      const read = (source: Frames): AsyncGenerator<Piece> => pieces(irrevocable(source, { buffer }), isJson)
      if (!streams) return completion(read(frames), head)
      return toSseResponse(
        convertedStream(frames, (source) => chunks(read(source), head, withUsage)),
        { done: true, clock: options.clock },
      )
    },
  }
}

/**
 * The text of each model call is a paragraph. In a JSON answer only the last counts: a remark before it would spoil it.
 * A failure is thrown, to become the status or, once a stream has begun, an event.
 */
async function* pieces(frames: Frames, isJson: boolean): AsyncGenerator<Piece> {
  const piece = (delta: Delta): Piece => ({ delta, finish_reason: null })
  let usage: Usage = { inputTokens: 0, outputTokens: 0 }
  let latest = ''
  let isNewStep = false
  let calls = 0
  for await (const frame of frames) {
    usage = addUsage(usage, usageOf(frame))
    if (frame.type === 'TEXT') {
      const { text } = frame.content
      const needsGap = isNewStep && /\S\S/.test(latest.slice(-1) + text.charAt(0))
      latest = isJson && !isNewStep ? latest + text : text
      isNewStep = false
      if (!isJson) yield piece({ content: needsGap ? `\n\n${text}` : text })
    } else if (frame.type === 'STEP') {
      isNewStep = frame.content.reason !== 'pause' && frame.content.reason !== 'max_tokens'
      if (frame.content.refusal) yield piece({ refusal: frame.content.refusal })
    } else if (isToolCall(frame)) {
      const { id, name, input, malformed } = frame.content
      const called = { name, arguments: malformed ?? JSON.stringify(input ?? {}) }
      yield piece({ tool_calls: [{ index: calls++, id, type: 'function', function: called }] })
    } else if (frame.type === 'END') {
      const { output } = frame.content
      if (output !== undefined && (isJson || latest === '')) yield piece({ content: JSON.stringify(output) })
      else if (isJson && latest !== '' && calls === 0) yield piece({ content: latest })
      yield { delta: {}, finish_reason: FINISH_REASONS[finishOf(frame)], usage: toChatUsage(usage) }
    } else if (frame.type === 'ERROR' || frame.type === 'ABORT') {
      throw new HarnessError(toClientError(failureOf(frame) ?? STOPPED))
    }
  }
}

function toChatUsage({ inputTokens, outputTokens, cacheReadTokens, reasoningTokens }: Usage): object {
  return {
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    ...(cacheReadTokens !== undefined && { prompt_tokens_details: { cached_tokens: cacheReadTokens } }),
    ...(reasoningTokens !== undefined && { completion_tokens_details: { reasoning_tokens: reasoningTokens } }),
  }
}

async function completion(answer: AsyncIterable<Piece>, head: object): Promise<Response> {
  const calls: object[] = []
  let content = ''
  let refusal: string | null = null
  for await (const { delta, finish_reason, usage } of answer) {
    content += delta.content ?? ''
    refusal = delta.refusal ?? refusal
    for (const { index: _, ...call } of delta.tool_calls ?? []) calls.push(call)
    if (!finish_reason) continue
    const message = {
      role: 'assistant',
      content: content === '' && (calls.length > 0 || refusal) ? null : content,
      refusal,
      ...(calls.length > 0 && { tool_calls: calls }),
    }
    const choices = [{ index: 0, message, logprobs: null, finish_reason }]
    return Response.json({ ...head, object: 'chat.completion', choices, usage })
  }
  throw new HarnessError(STOPPED)
}

async function* chunks(answer: AsyncIterable<Piece>, head: object, withUsage = false): AsyncGenerator<object> {
  const shared = { ...head, object: 'chat.completion.chunk', ...(withUsage && { usage: null }) }
  const chunk = (delta: object, finish_reason: string | null): object => ({
    ...shared,
    choices: [{ index: 0, delta, logprobs: null, finish_reason }],
  })
  let hasBegun = false
  for await (const piece of answer) {
    if (!hasBegun) yield chunk({ role: 'assistant', content: '' }, null)
    hasBegun = true
    yield chunk(piece.delta, piece.finish_reason)
    if (piece.usage && withUsage) yield { ...shared, choices: [], usage: piece.usage }
  }
}
