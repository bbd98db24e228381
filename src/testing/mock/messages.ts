/** Anthropic's Messages API. */
import type { ModelRequest } from '../../core/request.ts'
import type { AssistantBlock, ContentBlock, Message } from '../../frames/messages.ts'
import { messagesEncoding } from '../../wire/messages.ts'
import { blocksOf } from '../requests/anthropic-content.ts'
import { addResult, definedParams, demand, demandToolNames, type Protocol, type Wire } from './protocol.ts'

const MAX_CACHE_MARKS = 4

function toContent({ type, text, source }: Wire): ContentBlock {
  if (type === 'text') {
    demand(typeof text === 'string' && text.trim() !== '', 'text content blocks must contain non-whitespace text')
    return { type, text }
  }
  demand((type === 'image' || type === 'document') && source, `A user cannot send a block of type ${type}`)
  if (source.file_id) return { type, fileId: source.file_id }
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

export const messagesProtocol: Protocol = {
  name: 'messages',
  path: /\/messages$/,
  rules: 'anthropic',
  decode,
  overflow: (prompt, _, window) =>
    prompt > window ? { message: `prompt is too long: ${prompt} tokens > ${window} maximum` } : undefined,
  encoding: messagesEncoding,
}
