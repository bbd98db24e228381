import type { AssistantBlock, ContentBlock, Message, ToolResultBlock } from '../../frames/messages.ts'
import { cacheControl } from '../cache-marks.ts'
import { inputOf } from '../digits.ts'
import type { Fields } from '../provider.ts'
import { isNotBlank } from '../repair.ts'
import { opaqueOf } from '../reply.ts'

interface WireMessage {
  role: 'user' | 'assistant'
  content: Fields[]
}

/** With `resultsApart`, the user's words do not share a message with results: llama-server would move them to the front. */
export function toMessages(messages: Message[], resultsApart = false, ttl?: string): WireMessage[] {
  const wire: WireMessage[] = []
  const turnStart = messages.findLastIndex(({ role }) => role === 'user')
  /** The last message that holds a result of each server tool's call. */
  const answeredAt = new Map<unknown, number>()
  messages.forEach(({ role, content }, at) => {
    if (role === 'assistant') for (const block of content) answeredAt.set(opaqueOf(block).block?.tool_use_id, at)
  })

  messages.forEach((message, at) => {
    const next = toMessage(message, ttl)
    const { role } = next
    // A server tool may still be running in the present turn. In an earlier one, a call with no result is refused.
    if (at < turnStart)
      next.content = next.content.filter((block) => !isServerCall(block) || answeredAt.get(block.id)! >= at)
    if (next.content.every(isThinking)) return

    const last = wire.at(-1)
    if (last?.role !== role || (resultsApart && last.content[0]?.type === 'tool_result')) wire.push(next)
    else wire[wire.length - 1] = { role, content: [...last.content, ...next.content] }
  })

  // A reply that is to be continued may not end in white space.
  const last = wire.at(-1)
  const end = last?.role === 'assistant' ? last.content.at(-1) : undefined
  if (end?.type !== 'text') return wire
  return wire.with(-1, { ...last!, content: last!.content.with(-1, { ...end, text: (end.text as string).trimEnd() }) })
}

function toMessage(message: Message, ttl: string | undefined): WireMessage {
  if (message.role === 'assistant') return { role: 'assistant', content: toAssistantBlocks(message.content, ttl) }
  if (message.role === 'user') return { role: 'user', content: message.content.map((block) => toBlock(block, ttl)) }
  return { role: 'user', content: message.content.map((block) => toResult(block, ttl)) }
}

/** The container of the present turn, whose code may be waiting for tool results. */
export function containerOf(messages: Message[]): string | undefined {
  const last = messages.findLast(({ role }) => role !== 'tool')
  if (last?.role !== 'assistant') return undefined
  return last.content.map((block) => opaqueOf(block).container).findLast(Boolean)
}

export function toBlock(block: ContentBlock, ttl?: string): Fields {
  const cache_control = cacheControl(block, ttl)
  if (block.type === 'text') return { type: 'text', text: block.text, cache_control }
  const { type, url, text, data, mediaType, name, fileId } = block
  let source: Fields = { type: 'base64', media_type: mediaType, data }
  if (url !== undefined) source = { type: 'url', url }
  if (text !== undefined) source = { type: 'text', media_type: 'text/plain', data: text }
  if (fileId !== undefined) source = { type: 'file', file_id: fileId }
  if (type !== 'document') return { type, source, cache_control }
  return { type, source, title: name, citations: block.citations ? { enabled: true } : undefined, cache_control }
}

function toResult({ id, output, isError, cachePoint }: ToolResultBlock, ttl: string | undefined): Fields {
  const content = typeof output === 'string' ? output : output.map((block) => toBlock(block, ttl))
  const result = { type: 'tool_result', tool_use_id: id, content }
  // An error result may not be empty.
  const flagged = isError
    ? { ...result, content: content.length > 0 ? content : 'The tool failed.', is_error: true }
    : result
  return cachePoint ? { ...flagged, cache_control: cacheControl({ cachePoint }, ttl) } : flagged
}

function toAssistantBlocks(blocks: AssistantBlock[], ttl: string | undefined): Fields[] {
  const wire: Fields[] = []
  /** The block that `blockFields` add to. */
  let subject: Fields | undefined
  for (const block of blocks) {
    const before = subject
    subject = undefined
    if (block.type === 'tool_call') {
      wire.push((subject = { type: 'tool_use', id: block.id, name: block.name, input: inputOf(block) }))
    } else if (block.type === 'text') {
      const last = wire.at(-1)
      // A block of white space alone is refused.
      if (isNotBlank(block)) wire.push((subject = toBlock(block, ttl)))
      else if (last?.type === 'text') last.text = (last.text as string) + block.text
    } else {
      const { block: kept, blockFields } = opaqueOf(block)
      if (before) Object.assign(before, blockFields)
      // Unsigned thinking was cut short, or comes from a compatible server, which wants it back with its calls.
      const isUsable = kept?.signature !== '' || blocks.some(({ type }) => type === 'tool_call')
      if (kept && isUsable) wire.push(kept.type === 'thinking' ? { ...kept, thinking: block.text } : kept)
    }
  }
  return wire
}

function isServerCall({ type }: Fields): boolean {
  return type === 'server_tool_use' || type === 'mcp_tool_use'
}

function isThinking({ type }: Fields): boolean {
  return type === 'thinking' || type === 'redacted_thinking'
}
