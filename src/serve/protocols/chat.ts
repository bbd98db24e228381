/** OpenAI's Chat Completions. Fields that are not read here have no effect. */
import { textOf, type ContentBlock, type TextBlock, type ToolCallBlock } from '../../frames/messages.ts'
import type { Params } from '../../frames/params.ts'
import { chatEncoding } from '../../wire/chat.ts'
import { boolean, count, fieldsOf, invalid, list, name, object, oneOf, optional, string } from '../fields.ts'
import type { FieldReader, Fields } from '../fields.ts'
import { CLIENT_SETTINGS, readEffort, readFormat, readSampling, readTool } from '../settings.ts'
import { needsState, readArguments, readMedia, readParts, readText, systemTurn, toRequest } from './conversation.ts'
import type { Turn } from './conversation.ts'
import { readHostedTool } from './hosted-tools.ts'
import { modelCall } from './model-reply.ts'
import type { CallContext, HttpCall } from './protocol.ts'

const AUDIO_TYPES = { wav: 'audio/wav', mp3: 'audio/mpeg' }

export function readChatCall(body: Fields, { allowedSettings }: CallContext): HttpCall {
  const field = fieldsOf(body)
  if ((field('n', count) ?? 1) > 1) invalid('n', 'must be 1')
  if (field('functions', () => true)) invalid('functions', 'is not supported: use tools')
  const { messages, params } = toRequest(list(body.messages, 'messages', readChatMessage))
  const functions = field('tools', (tools, path) =>
    list(tools, path, (tool, at) => readTool(functionOf(tool, at), `${at}.function`, 'parameters')),
  )
  // Release 0.1 ignored this field, so it is not refused where it is not allowed.
  const search = ignoringInvalid(field)('web_search_options', (options, path) =>
    readHostedTool({ ...object(options, path), type: 'web_search' }, path, 'chat', allowedSettings),
  )
  const settings: Params = {
    tools: search ? [...(functions ?? []), search] : functions,
    toolChoice: field('tool_choice', (choice, path) =>
      CLIENT_SETTINGS.toolChoice(typeof choice === 'string' ? choice : functionOf(choice, path), path),
    ),
    maxTokens: field('max_completion_tokens', count) ?? field('max_tokens', count),
    temperature: field('temperature', CLIENT_SETTINGS.temperature),
    stopSequences: field('stop', (stop, path) => list([stop].flat(), path, string)),
    reasoning: field('reasoning_effort', readEffort),
    outputSchema: field('response_format', (format, path) => readFormat(format, path, 'json_schema')),
    ...readSampling(ignoringInvalid(field), allowedSettings),
  }
  const head = { includeUsage: fieldsOf(body.stream_options, 'stream_options')('include_usage', boolean) }
  return modelCall(body, { messages, params: { ...params, ...settings } }, { encoding: chatEncoding, head })
}

/** Release 0.1 answered a request whatever these fields held, so a bad value must not fail one. */
function ignoringInvalid(field: FieldReader): FieldReader {
  return (key, read) => {
    try {
      return field(key, read)
    } catch {
      return undefined
    }
  }
}

function functionOf(value: unknown, path: string): Fields {
  const wrapper = object(value, path)
  oneOf(wrapper.type ?? 'function', `${path}.type`, ['function'])
  return object(wrapper.function, `${path}.function`)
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
  return systemTurn(content)
}

function readTextPart(value: unknown, path: string): TextBlock[] {
  const part = object(value, path)
  const type = oneOf(part.type, `${path}.type`, ['text', 'refusal'])
  return readText(part[type], `${path}.${type}`)
}

function readUserPart(value: unknown, path: string): ContentBlock[] {
  const part = object(value, path)
  const type = oneOf(part.type, `${path}.type`, ['text', 'image_url', 'input_audio', 'file'])
  const at = `${path}.${type}`
  if (type === 'text') return readText(part.text, at)
  const { url, data, format, file_id, file_data, filename } = object(part[type], at)
  if (type === 'image_url') return [readMedia('image', url, `${at}.url`)]
  if (type === 'input_audio') {
    const mediaType = AUDIO_TYPES[oneOf(format, `${at}.format`, ['wav', 'mp3'])]
    return [{ type: 'audio', mediaType, data: name(data, `${at}.data`) }]
  }
  if (file_id && !file_data) needsState(`${at}.file_id`, 'send file_data')
  const file = readMedia('document', file_data, `${at}.file_data`)
  return [{ ...file, name: optional(filename, `${at}.filename`, string) }]
}

function readCall(value: unknown, path: string): ToolCallBlock {
  const called = functionOf(value, path)
  return {
    type: 'tool_call',
    id: name(object(value, path).id, `${path}.id`),
    name: name(called.name, `${path}.function.name`),
    ...readArguments(called.arguments, `${path}.function.arguments`),
  }
}
