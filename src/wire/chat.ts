/** Replies of OpenAI's Chat Completions API. */
import type { Citation } from '../frames/extras.ts'
import { createTranscript } from '../frames/transcript.ts'
import { openaiError, openaiUsage, urlCitation } from './openai.ts'
import { dataEvent, DONE_EVENT, joinText } from './reply.ts'
import type { CallPiece, Encoding, Ending, Head, Piece, StreamEncoder } from './reply.ts'

export interface ChatToolCall {
  id: string
  type: 'function'
  function: { name: string; arguments: string }
}

export interface ChatDelta {
  role?: 'assistant'
  content?: string
  refusal?: string
  annotations?: object[]
  /** Not OpenAI's own, but what most compatible servers send. */
  reasoning_content?: string
  tool_calls?: ({ index: number } & (ChatToolCall | { function: { arguments: string } }))[]
}

const FINISH_REASONS = new Map([
  ['end', 'stop'],
  ['tool_use', 'tool_calls'],
  ['max_tokens', 'length'],
  ['refusal', 'content_filter'],
])

const TEXT_FIELDS = { text: 'content', refusal: 'refusal', reasoning: 'reasoning_content' } as const

const finishReason = ({ reason }: Ending): string => FINISH_REASONS.get(reason) ?? reason

function toolCall({ id, name }: CallPiece, json: string): ChatToolCall {
  return { id, type: 'function', function: { name, arguments: json } }
}

/** The protocol can cite only a URL. */
function annotate(source: Citation, said: string): object[] {
  return source.url ? [{ type: 'url_citation', url_citation: urlCitation(source, said) }] : []
}

function stream({ id, created, model, includeUsage }: Head): StreamEncoder {
  const head = { id: `chatcmpl-${id}`, created, model, object: 'chat.completion.chunk' }
  const shared = includeUsage ? { ...head, usage: null } : head
  const chunk = (delta: ChatDelta, finish_reason: string | null = null): string =>
    dataEvent({ ...shared, choices: [{ index: 0, delta, logprobs: null, finish_reason }] })
  const said = createTranscript()
  let calls = 0

  return {
    start: () => [chunk({ role: 'assistant', content: '' })],
    add(piece) {
      if (piece.type === 'citation')
        return annotate(piece.source, said.text()).map((each) => chunk({ annotations: [each] }))
      if (piece.type === 'text') said.add(piece.text)
      if (piece.type !== 'call') return [chunk({ [TEXT_FIELDS[piece.type]]: piece.text })]
      const index = calls++
      return piece.fragments.map((json, at) =>
        chunk({ tool_calls: [{ index, ...(at === 0 ? toolCall(piece, json) : { function: { arguments: json } }) }] }),
      )
    },
    flush: () => [],
    end(ending) {
      const usage = openaiUsage(ending.usage, 'prompt', 'completion')
      const usageChunks = includeUsage ? [dataEvent({ ...head, choices: [], usage })] : []
      return [chunk({}, finishReason(ending)), ...usageChunks, DONE_EVENT]
    },
    fail: (failure) => [dataEvent(openaiError(failure)), DONE_EVENT],
  }
}

function json({ id, created, model }: Head, pieces: Piece[], ending: Ending): object {
  const calls = pieces.filter((piece) => piece.type === 'call').map((call) => toolCall(call, call.fragments.join('')))
  const refusal = joinText(pieces, 'refusal') || null
  const said = joinText(pieces, 'text')
  const annotations = pieces.flatMap((piece) => (piece.type === 'citation' ? annotate(piece.source, said) : []))
  const message = {
    role: 'assistant',
    content: said || (calls.length > 0 || refusal ? null : ''),
    refusal,
    ...(annotations.length > 0 && { annotations }),
    reasoning_content: joinText(pieces, 'reasoning') || undefined,
    ...(calls.length > 0 && { tool_calls: calls }),
  }
  const choices = [{ index: 0, message, logprobs: null, finish_reason: finishReason(ending) }]
  const usage = openaiUsage(ending.usage, 'prompt', 'completion')
  return { id: `chatcmpl-${id}`, created, model, object: 'chat.completion', choices, usage }
}

export const chatEncoding: Encoding = { stream, json, error: openaiError }
