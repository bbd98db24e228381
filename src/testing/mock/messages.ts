/** Anthropic's Messages API. */
import type { ModelRequest } from '../../core/request.ts'
import type { AssistantBlock, ContentBlock, Message } from '../../frames/messages.ts'
import { blocksOf } from '../requests/anthropic-content.ts'
import { argumentsOf, type Failure, type Take } from '../script.ts'
import { UNBOUND_SIGNATURE } from './bound-thinking.ts'
import { addResult, definedParams, demand, demandToolNames, halves, named } from './protocol.ts'
import type { Protocol, Stamps, Wire } from './protocol.ts'

const MAX_CACHE_MARKS = 4

const STOP_REASONS: Record<string, string> = { end: 'end_turn', pause: 'pause_turn' }

const ERROR_TYPES: Record<string, string> = {
  auth: 'authentication_error',
  not_found: 'not_found_error',
  rate_limit: 'rate_limit_error',
  quota: 'billing_error',
  timeout: 'timeout_error',
  overloaded: 'overloaded_error',
}

function toContent({ type, text, source }: Wire): ContentBlock {
  if (type === 'text') {
    demand(typeof text === 'string' && text.trim() !== '', 'text content blocks must contain non-whitespace text')
    return { type, text }
  }
  demand((type === 'image' || type === 'document') && source, `A user cannot send a block of type ${type}`)
  const held = source.url ? { url: source.url } : source.type === 'text' ? { text: source.data } : { data: source.data }
  return { type, ...(source.media_type && { mediaType: source.media_type }), ...held }
}

function toAssistantBlock(block: Wire): AssistantBlock {
  const { type, id, name, input } = block
  if (type === 'text') return toContent(block) as AssistantBlock
  if (type === 'thinking') demand(block.signature, 'A thinking block needs its signature')
  if (type !== 'tool_use') return { type: 'reasoning', text: block.thinking ?? '' }
  demand(typeof id === 'string' && /^[\w-]+$/.test(id), `tool_use.id: ${id} does not match ^[a-zA-Z0-9_-]+$`)
  demand(input?.constructor === Object, 'tool_use.input must be an object')
  return { type: 'tool_call', id, name, input }
}

function addMessage(messages: Message[], { role, content }: Wire): void {
  const blocks = blocksOf(content)
  demand(blocks.length > 0, 'All messages must have non-empty content')
  if (role === 'assistant') return void messages.push({ role, content: blocks.map(toAssistantBlock) })
  if (role === 'system') return
  demand(role === 'user', `Unexpected role "${role}"`)
  const results = blocks.filter(({ type }) => type === 'tool_result')
  demand(
    results.every((result, index) => blocks[index] === result),
    'tool_result blocks must come first in their message',
  )
  for (const { tool_use_id: id, content: output, is_error: isError } of results) {
    addResult(messages, id, blocksOf(output || []).map(toContent), isError)
  }
  if (blocks.length > results.length) messages.push({ role, content: blocks.slice(results.length).map(toContent) })
}

function decode(body: Wire): ModelRequest {
  const { max_tokens: maxTokens, thinking, tools } = body
  demand(Array.isArray(body.messages), 'messages: Field required')
  demand(Number.isInteger(maxTokens) && maxTokens >= 0, 'max_tokens: Field required')
  if (thinking?.type === 'enabled') {
    const budget = thinking.budget_tokens
    demand(budget >= 1024 && budget < maxTokens, 'thinking.budget_tokens must be from 1024 up, and under max_tokens')
  }
  demandToolNames(tools)
  const messages: Message[] = []
  for (const each of body.messages) addMessage(messages, each)

  const system = blocksOf(body.system || [])
  const blocks = (body.messages as Wire[]).flatMap(({ content }) => blocksOf(content))
  const nested = blocks.flatMap(({ type, content }) => (type === 'tool_result' ? blocksOf(content) : []))
  const marks = [body, ...(tools ?? []), ...system, ...blocks, ...nested].filter((each) => each.cache_control).length
  demand(marks <= MAX_CACHE_MARKS, `At most ${MAX_CACHE_MARKS} blocks may have cache_control. Found ${marks}.`)
  const ids = blocks.filter(({ type }) => type === 'tool_use').map(({ id }) => id)
  demand(new Set(ids).size === ids.length, 'tool_use ids must be unique')

  const params = definedParams({
    system: system.map((block) => toContent(block).text).join('\n\n') || undefined,
    tools: tools?.map(({ name, description, input_schema }: Wire) => ({
      name,
      description,
      inputSchema: input_schema,
    })),
    maxTokens,
    temperature: body.temperature,
    stopSequences: body.stop_sequences,
  })
  return { messages, params }
}

function* blockEvents(take: Take, { sign }: Stamps): Generator<string> {
  let index = 0

  /** A block starts with its first piece, so one with none is never sent. */
  function* block(
    start: Wire,
    pieces: Iterable<string>,
    type: string,
    field: string,
    last?: (whole: string) => Wire,
  ): Generator<string> {
    let isOpen = false
    let whole = ''
    for (const piece of pieces) {
      if (!isOpen) yield named('content_block_start', { index, content_block: start })
      isOpen = true
      if (last && sign) whole += piece
      yield named('content_block_delta', { index, delta: { type, [field]: piece } })
    }
    if (isOpen && last) yield named('content_block_delta', { index, delta: last(whole) })
    if (isOpen) yield named('content_block_stop', { index: index++ })
  }

  const signature = (whole: string): Wire => ({
    type: 'signature_delta',
    signature: sign?.(whole) ?? UNBOUND_SIGNATURE,
  })
  yield* block(
    { type: 'thinking', thinking: '', signature: '' },
    take.reasoning,
    'thinking_delta',
    'thinking',
    signature,
  )
  yield* block({ type: 'text', text: '' }, take.text, 'text_delta', 'text')
  for (const call of take.calls) {
    const start = { type: 'tool_use', id: call.id, name: call.name, input: {} }
    yield* block(start, halves(argumentsOf(call)), 'input_json_delta', 'partial_json')
  }
}

function errorBody({ kind = '', message, retryable }: Failure): Wire {
  const type = ERROR_TYPES[kind] ?? (retryable ? 'api_error' : 'invalid_request_error')
  const prefix = kind === 'context_overflow' ? 'prompt is too long: ' : ''
  return { type: 'error', error: { type, message: prefix + message } }
}

export const messagesProtocol: Protocol = {
  name: 'messages',
  path: '/messages',
  rules: 'anthropic',
  decode,
  overflow: (prompt, _, window) =>
    prompt > window ? { message: `prompt is too long: ${prompt} tokens > ${window} maximum` } : undefined,
  stream(take, { model }, stamps) {
    const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens } = take.usage
    const usage = {
      input_tokens: inputTokens - (cacheReadTokens ?? 0) - (cacheWriteTokens ?? 0),
      cache_read_input_tokens: cacheReadTokens,
      cache_creation_input_tokens: cacheWriteTokens,
      output_tokens: 0,
    }
    const details = reasoningTokens === undefined ? undefined : { thinking_tokens: reasoningTokens }
    function* output(): Generator<string> {
      const message = { id: 'msg_mock', type: 'message', role: 'assistant', model, content: [], usage }
      yield named('message_start', { message: { ...message, stop_reason: null, stop_sequence: null } })
      yield* blockEvents(take, stamps)
    }
    const ending = (): string[] => [
      named('message_delta', {
        delta: { stop_reason: STOP_REASONS[take.reason] ?? take.reason, stop_sequence: null },
        usage: { output_tokens: outputTokens, output_tokens_details: details },
      }),
      named('message_stop'),
    ]
    return { output: output(), ending }
  },
  errorBody,
  errorEvent: (failure) => named('error', errorBody(failure)),
}
