/** Replies of Anthropic's Messages API. */
import type { Usage } from '../frames/usage.ts'
import { namedEvent } from './reply.ts'
import type { Encoding, Ending, Head, Piece, StreamEncoder, WireFailure } from './reply.ts'

export type MessagesBlock =
  | { type: 'text'; text: string }
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'tool_use'; id: string; name: string; input: unknown }

export interface MessagesError {
  type: 'error'
  error: { type: string; message: string }
}

const STOP_REASONS = new Map([
  ['end', 'end_turn'],
  ['pause', 'pause_turn'],
])

const ERROR_TYPES = new Map([
  [401, 'authentication_error'],
  [403, 'permission_error'],
  [404, 'not_found_error'],
  [408, 'timeout_error'],
  [413, 'request_too_large'],
  [429, 'rate_limit_error'],
  [503, 'overloaded_error'],
  [504, 'timeout_error'],
  [529, 'overloaded_error'],
])

function error({ status, kind, message }: WireFailure): MessagesError {
  const general = status >= 500 ? 'api_error' : 'invalid_request_error'
  const type = kind === 'quota' ? 'billing_error' : (ERROR_TYPES.get(status) ?? general)
  return { type: 'error', error: { type, message } }
}

/** Here the count of input leaves out the cached tokens. */
function toUsage({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens }: Usage): object {
  return {
    input_tokens: inputTokens - (cacheReadTokens ?? 0) - (cacheWriteTokens ?? 0),
    cache_read_input_tokens: cacheReadTokens,
    cache_creation_input_tokens: cacheWriteTokens,
    output_tokens: outputTokens,
    ...(reasoningTokens !== undefined && { output_tokens_details: { thinking_tokens: reasoningTokens } }),
  }
}

function toStop(ending?: Ending): object {
  return { stop_reason: ending ? (STOP_REASONS.get(ending.reason) ?? ending.reason) : null, stop_sequence: null }
}

function toMessage({ id, model }: Head, content: MessagesBlock[], usage: Usage, ending?: Ending): object {
  const head = { id: `msg_${id}`, type: 'message', role: 'assistant', model }
  return { ...head, content, ...toStop(ending), usage: toUsage(usage) }
}

/** The protocol has no block for a refusal, so its words are text. */
function emptyBlock(piece: Piece): MessagesBlock {
  if (piece.type === 'call') return { type: 'tool_use', id: piece.id, name: piece.name, input: {} }
  return piece.type === 'reasoning' ? { type: 'thinking', thinking: '', signature: '' } : { type: 'text', text: '' }
}

function stream(head: Head): StreamEncoder {
  let index = -1
  /** The latest piece of the open block. */
  let open: Piece | undefined
  let thinking = ''
  const delta = (fields: object): string => namedEvent('content_block_delta', { index, delta: fields })

  function flush(): string[] {
    const events: string[] = []
    if (open?.type === 'reasoning')
      events.push(delta({ type: 'signature_delta', signature: head.sign?.(thinking) ?? '' }))
    if (open) events.push(namedEvent('content_block_stop', { index }))
    open = undefined
    thinking = ''
    return events
  }

  function add(piece: Piece): string[] {
    const events =
      piece.type === open?.type && piece.type !== 'call'
        ? []
        : [...flush(), namedEvent('content_block_start', { index: ++index, content_block: emptyBlock(piece) })]
    open = piece
    if (piece.type === 'call') {
      events.push(
        ...piece.fragments.filter(Boolean).map((partial_json) => delta({ type: 'input_json_delta', partial_json })),
      )
    } else if (piece.type === 'reasoning') {
      thinking += piece.text
      events.push(delta({ type: 'thinking_delta', thinking: piece.text }))
    } else events.push(delta({ type: 'text_delta', text: piece.text }))
    return events
  }

  return {
    start() {
      const usage = { inputTokens: 0, ...head.usage, outputTokens: 0, reasoningTokens: undefined }
      return [namedEvent('message_start', { message: toMessage(head, [], usage) })]
    },
    add,
    flush,
    end: (ending) => [
      ...flush(),
      namedEvent('message_delta', { delta: toStop(ending), usage: toUsage(ending.usage) }),
      namedEvent('message_stop'),
    ],
    fail: (failure) => [namedEvent('error', error(failure))],
  }
}

function json(head: Head, pieces: Piece[], ending: Ending): object {
  const content: MessagesBlock[] = []
  for (const [at, piece] of pieces.entries()) {
    if (piece.type === 'call' || piece.type !== pieces[at - 1]?.type) content.push(emptyBlock(piece))
    const block = content.at(-1)!
    if (piece.type === 'call') Object.assign(block, { input: parseInput(piece.fragments.join('')) })
    else if (block.type === 'text') block.text += piece.text
    else if (block.type === 'thinking') block.thinking += piece.text
  }
  for (const block of content) if (block.type === 'thinking') block.signature = head.sign?.(block.thinking) ?? ''
  return toMessage(head, content, ending.usage, ending)
}

/** `input` must be an object, so arguments that are not JSON are wrapped, as Anthropic advises for such text. */
function parseInput(written: string): unknown {
  try {
    return JSON.parse(written)
  } catch {
    return { INVALID_JSON: written }
  }
}

export const messagesEncoding: Encoding = { stream, json, error }
