/** The body of a Chat Completions request. Fields that are not read here have no effect. */
import type { ModelRequest } from '../../core/request.ts'
import { textOf, type ContentBlock, type TextBlock, type ToolCallBlock } from '../../frames/messages.ts'
import type { Params } from '../../frames/params.ts'
import {
  count,
  invalid,
  list,
  name,
  object,
  oneOf,
  optional,
  shallow,
  string,
  type Fields,
  type Reader,
} from '../fields.ts'
import { CLIENT_SETTINGS, readEffort, readTool } from '../settings.ts'
import { readMedia, readText, toRequest, type Turn } from './conversation.ts'

export function readChatRequest(body: Fields): ModelRequest {
  const field = <Value>(key: string, read: Reader<Value>): Value | undefined => optional(body[key], key, read)
  if ((field('n', count) ?? 1) > 1) invalid('n', 'must be 1')
  if (field('functions', () => true)) invalid('functions', 'is not supported: use tools')
  const { messages, params } = toRequest(list(body.messages, 'messages', readChatMessage))
  const settings: Params = {
    tools: field('tools', (tools, path) =>
      list(tools, path, (tool, at) => readTool(functionOf(tool, at), `${at}.function`, 'parameters')),
    ),
    toolChoice: field('tool_choice', (choice, path) =>
      CLIENT_SETTINGS.toolChoice(typeof choice === 'string' ? choice : functionOf(choice, path), path),
    ),
    maxTokens: field('max_completion_tokens', count) ?? field('max_tokens', count),
    temperature: field('temperature', CLIENT_SETTINGS.temperature),
    stopSequences: field('stop', (stop, path) => list([stop].flat(), path, string)),
    reasoning: field('reasoning_effort', readEffort),
    outputSchema: field('response_format', readFormat),
  }
  return { messages, params: { ...params, ...settings } }
}

function functionOf(value: unknown, path: string): Fields {
  const wrapper = object(value, path)
  oneOf(wrapper.type ?? 'function', `${path}.type`, ['function'])
  return object(wrapper.function, `${path}.function`)
}

function readFormat(value: unknown, path: string): Params['outputSchema'] {
  const format = object(value, path)
  const type = oneOf(format.type, `${path}.type`, ['text', 'json_object', 'json_schema'])
  if (type === 'json_schema') return CLIENT_SETTINGS.outputSchema(format.json_schema, `${path}.json_schema`)
  return type === 'json_object' ? { name: 'answer', schema: { type: 'object' } } : undefined
}

export function readChatMessage(value: unknown, path: string): Turn {
  const message = object(value, path)
  const role = oneOf(message.role, `${path}.role`, ['system', 'developer', 'user', 'assistant', 'tool'])
  const at = `${path}.content`
  if (role === 'user') return { role, content: readParts(message.content, at, readUserPart) }
  const content = readParts(role === 'assistant' ? (message.content ?? '') : message.content, at, readTextPart)
  if (role === 'assistant') {
    const calls = list(message.tool_calls ?? [], `${path}.tool_calls`, readCall)
    return { role, content: [...content, ...calls] }
  }
  if (role === 'tool')
    return { role, id: name(message.tool_call_id, `${path}.tool_call_id`), output: textOf({ content }) }
  return { role: 'system', text: content.map(({ text }) => text).join('\n\n') }
}

function readParts<Block>(content: unknown, path: string, readPart: Reader<Block[]>): (Block | TextBlock)[] {
  if (typeof content === 'string') return readText(content, path)
  if (!Array.isArray(content)) invalid(path, 'must be a string or an array of parts')
  return list(content, path, readPart).flat()
}

function readTextPart(value: unknown, path: string): TextBlock[] {
  const part = object(value, path)
  const type = oneOf(part.type, `${path}.type`, ['text', 'refusal'])
  return readText(part[type], `${path}.${type}`)
}

function readUserPart(value: unknown, path: string): ContentBlock[] {
  const part = object(value, path)
  const type = oneOf(part.type, `${path}.type`, ['text', 'image_url', 'file'])
  const at = `${path}.${type}`
  if (type === 'text') return readText(part.text, at)
  const { url, file_data, filename } = object(part[type], at)
  if (type === 'image_url') return [readMedia('image', url, `${at}.url`)]
  const file = readMedia('document', file_data, `${at}.file_data`)
  return [{ ...file, name: optional(filename, `${at}.filename`, string) }]
}

function readCall(value: unknown, path: string): ToolCallBlock {
  const called = functionOf(value, path)
  const written = string(called.arguments, `${path}.function.arguments`)
  const call = {
    type: 'tool_call' as const,
    id: name(object(value, path).id, `${path}.id`),
    name: name(called.name, `${path}.function.name`),
  }
  let input: unknown
  try {
    input = JSON.parse(written || '{}')
  } catch {
    return { ...call, input: {}, malformed: written }
  }
  return { ...call, input: shallow(input, `${path}.function.arguments`) }
}
