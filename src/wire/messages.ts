/** Replies of Anthropic's Messages API. */
import type { Citation } from '../frames/extras.ts'
import type { Usage } from '../frames/usage.ts'
import { citedBlocks } from './cited-blocks.ts'
import { namedEvent, parseInput } from './reply.ts'
import type { CallPiece, Encoding, Ending, Head, Piece, StreamEncoder, TextPiece, WireFailure } from './reply.ts'

export type MessagesBlock =
  | { type: 'text'; text: string; citations?: object[] }
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'tool_use'; id: string; name: string; input: unknown }

export interface MessagesError {
  type: 'error'
  error: { type: string; message: string; details?: { error_code: string } }
}

/** At this code, Anthropic's SDKs send a thread's whole conversation again. */
export const NO_THREAD = 'thread_not_found'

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
  return { type: 'error', error: { type, message, ...(kind === NO_THREAD && { details: { error_code: kind } }) } }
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
function emptyBlock(piece: TextPiece | CallPiece): MessagesBlock {
  if (piece.type === 'call') return { type: 'tool_use', id: piece.id, name: piece.name, input: {} }
  return piece.type === 'reasoning' ? { type: 'thinking', thinking: '', signature: '' } : { type: 'text', text: '' }
}

function toCitation(source: Citation): object {
  const { url, title = null, quote: cited_text = '', fileId = null } = source
  if (url) return { type: 'web_search_result_location', url, title, cited_text, encrypted_index: '' }
  const place = { document_index: 0, start_char_index: 0, end_char_index: 0 }
  return { type: 'char_location', document_title: title, file_id: fileId, cited_text, ...place }
}

function encoder(head: Head): Required<StreamEncoder> & { content: MessagesBlock[] } {
  const content: MessagesBlock[] = []
  let open: { type: Piece['type']; block: MessagesBlock } | undefined
  const cited = citedBlocks()
  const delta = (fields: object): string =>
    namedEvent('content_block_delta', { index: content.length - 1, delta: fields })

  function flush(): string[] {
    const events: string[] = []
    if (open?.block.type === 'thinking') {
      const signature = (open.block.signature = head.sign?.(open.block.thinking) ?? '')
      events.push(delta({ type: 'signature_delta', signature }))
    }
    if (open) events.push(namedEvent('content_block_stop', { index: content.length - 1 }))
    open = undefined
    return events
  }

  function begin(type: Piece['type'], block: MessagesBlock): string[] {
    const events = [...flush(), namedEvent('content_block_start', { index: content.length, content_block: block })]
    content.push(block)
    open = { type, block }
    return events
  }

  function cite(sources: Citation[]): string[] {
    const citations = sources.map(toCitation)
    const block: MessagesBlock = { type: 'text', text: '', citations: [] }
    const events = begin('text', block)
    block.citations = citations
    return [...events, ...citations.map((citation) => delta({ type: 'citations_delta', citation }))]
  }

  function write(piece: TextPiece): string[] {
    const events = piece.type === open?.type ? [] : begin(piece.type, emptyBlock(piece))
    const { block } = open!
    if (block.type === 'thinking') block.thinking += piece.text
    else if (block.type === 'text') block.text += piece.text
    const { type } = block
    return [...events, delta({ type: `${type}_delta`, [type]: piece.text })]
  }

  function add(piece: Piece): string[] {
    // Words that have gone out cannot be cited any more, so a citation that was not expected gets an empty block.
    if (piece.type === 'citation') return cited.has(piece.source) ? [] : [...cite([piece.source]), ...flush()]
    if (piece.type === 'text') {
      return cited
        .split(piece.text)
        .flatMap(({ text, opens, closes }) => [
          ...(opens ? cite(opens) : []),
          ...write({ type: 'text', text }),
          ...(closes ? flush() : []),
        ])
    }
    if (piece.type !== 'call') return write(piece)
    const events = begin('call', emptyBlock(piece))
    Object.assign(open!.block, { input: parseInput(piece.fragments.join('')) })
    const fragments = piece.fragments.filter(Boolean)
    return [...events, ...fragments.map((partial_json) => delta({ type: 'input_json_delta', partial_json }))]
  }

  return {
    content,
    start() {
      const usage = { inputTokens: 0, ...head.usage, outputTokens: 0, reasoningTokens: undefined }
      return [namedEvent('message_start', { message: toMessage(head, [], usage) })]
    },
    expect: cited.expect,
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
  const { expect, add, flush, content } = encoder(head)
  expect(pieces.flatMap((piece) => (piece.type === 'citation' ? piece.source : [])))
  pieces.forEach(add)
  flush()
  return toMessage(head, content, ending.usage, ending)
}

export const messagesEncoding: Encoding = { stream: encoder, json, error }
