/** The conversation of a Messages request. */
import type { AssistantBlock, ContentBlock, MediaBlock, TextBlock } from '../../frames/messages.ts'
import { boolean, fieldsOf, name, object, oneOf, optional, string, type Fields } from '../fields.ts'
import { needsState, readMedia, readParts, readText, systemTurn, toOutput, type Turn } from './conversation.ts'

type Result = Extract<Turn, { role: 'tool' }>

export function readMessage(value: unknown, path: string): Turn[] {
  const message = object(value, path)
  const role = oneOf(message.role, `${path}.role`, ['user', 'assistant', 'system'])
  const at = `${path}.content`
  if (role === 'system') return [readSystem(message.content, at)]
  if (role === 'assistant') return [{ role, content: readParts(message.content, at, readAssistantBlock) }]
  const parts = readParts<ContentBlock | Result>(message.content, at, (block, blockAt) =>
    object(block, blockAt).type === 'tool_result' ? [readResult(block as Fields, blockAt)] : readBlock(block, blockAt),
  )
  return [...parts.filter((part) => 'role' in part), { role, content: parts.filter((part) => 'type' in part) }]
}

export function readSystem(value: unknown, path: string): Turn {
  // A `tool_addition` loads a deferred tool, and here none is deferred.
  return systemTurn(
    readParts(value, path, (block, at) => (object(block, at).type === 'tool_addition' ? [] : readTextBlock(block, at))),
  )
}

function readTextBlock(value: unknown, path: string): TextBlock[] {
  const block = object(value, path)
  oneOf(block.type, `${path}.type`, ['text'])
  return readText(block.text, `${path}.text`)
}

function readAssistantBlock(value: unknown, path: string): AssistantBlock[] {
  const block = object(value, path)
  // The work of a hosted tool, which another server showed. The text that it led to stays.
  if (/^server_tool_use$|_tool_result$/.test(String(block.type))) return []
  const type = oneOf(block.type, `${path}.type`, ['text', 'tool_use', 'thinking', 'redacted_thinking', 'compaction'])
  if (type === 'text') return readText(block.text, `${path}.text`)
  if (type === 'compaction') return readText(block.content ?? '', `${path}.content`)
  if (type !== 'tool_use') return [] // The server sends no thinking, so it is another model's.
  const input = object(block.input, `${path}.input`)
  return [{ type: 'tool_call', id: name(block.id, `${path}.id`), name: name(block.name, `${path}.name`), input }]
}

function readResult(block: Fields, path: string): Result {
  return {
    role: 'tool',
    id: name(block.tool_use_id, `${path}.tool_use_id`),
    output: toOutput(readParts(block.content ?? '', `${path}.content`, readBlock)),
    isError: optional(block.is_error, `${path}.is_error`, boolean) ?? block.status === 'failed',
  }
}

function readBlock(value: unknown, path: string): ContentBlock[] {
  const block = object(value, path)
  const type = oneOf(block.type, `${path}.type`, ['text', 'image', 'document', 'search_result', 'tool_reference'])
  if (type === 'text') return readText(block.text, `${path}.text`)
  if (type === 'tool_reference') {
    return [{ type: 'text', text: `The tool ${name(block.tool_name, `${path}.tool_name`)} is available.` }]
  }
  const title = optional(block.title, `${path}.title`, string)
  if (type === 'search_result') {
    const heading = [title, string(block.source, `${path}.source`)].filter(Boolean).join('\n')
    return [...readText(heading, path), ...readParts(block.content, `${path}.content`, readTextBlock)]
  }
  const context = readText(block.context ?? '', `${path}.context`)
  const held = readSource(type, block.source, `${path}.source`)
  const citations = fieldsOf(block.citations, `${path}.citations`)('enabled', boolean)
  const about = { ...(title && { name: title }), ...(citations && { citations }) }
  return [...context, ...held.map((each) => (each.type === 'document' ? { ...each, ...about } : each))]
}

function readSource(type: MediaBlock['type'], value: unknown, path: string): ContentBlock[] {
  const source = object(value, path)
  if (source.type === 'file') needsState(`${path}.file_id`, 'send the file itself, or its URL')
  const kind = oneOf(source.type, `${path}.type`, ['base64', 'url', 'text', 'content'])
  if (kind === 'url') return [readMedia(type, source.url, `${path}.url`)]
  if (kind === 'content') return readParts(source.content, `${path}.content`, readBlock)
  const mediaType = name(source.media_type, `${path}.media_type`)
  return [{ type, mediaType, [kind === 'text' ? 'text' : 'data']: string(source.data, `${path}.data`) }]
}
