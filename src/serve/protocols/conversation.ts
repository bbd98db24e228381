/** What the HTTP protocols share in reading a conversation. */
import { NO_RESULT } from '../../adapters/repair.ts'
import type { ModelRequest } from '../../core/request.ts'
import { hasExtras } from '../../frames/extras.ts'
import { callsOf, textOf } from '../../frames/messages.ts'
import type {
  ContentBlock,
  MediaBlock,
  Message,
  TextBlock,
  ToolCallBlock,
  ToolResultBlock,
} from '../../frames/messages.ts'
import { describeError } from '../../frames/errors.ts'
import { parseArguments } from '../../frames/json.ts'
import { invalid, list, shallow, string, type Reader } from '../fields.ts'

/** One message as a client sent it. A result is known by the id of its call alone. */
export type Turn =
  | Exclude<Message, { role: 'tool' }>
  | { role: 'system'; text: string }
  | { role: 'tool'; id: string; output: ToolResultBlock['output']; isError?: boolean }

/** Providers refuse an empty block, so empty text makes none. */
export function readText(value: unknown, path: string): TextBlock[] {
  const text = string(value, path)
  return text === '' ? [] : [{ type: 'text', text }]
}

export function readMedia(type: MediaBlock['type'], value: unknown, path: string): MediaBlock {
  const url = string(value, path)
  if (/^https?:\/\//i.test(url)) return { type, url }
  const [header, mediaType] = /^data:([^;,]{1,255})[^,]{0,255};base64,/i.exec(url) ?? []
  if (!header) invalid(path, 'must be an http(s) URL or a base64 data URL')
  return { type, mediaType, data: url.slice(header.length) }
}

/** Content is a string, or an array of the protocol's parts. */
export function readParts<Block>(content: unknown, path: string, readPart: Reader<Block[]>): (Block | TextBlock)[] {
  if (typeof content === 'string') return readText(content, path)
  if (!Array.isArray(content)) invalid(path, 'must be a string or an array of parts')
  return list(content, path, readPart).flat()
}

export function systemTurn(content: TextBlock[]): Turn {
  return { role: 'system', text: content.map(({ text }) => text).join('\n\n') }
}

/** A result of one text block, or of none, is a string. */
export function toOutput(content: ContentBlock[]): ToolResultBlock['output'] {
  return content.length <= 1 && content.every(({ type }) => type === 'text') ? textOf({ content }) : content
}

/** A call's arguments, which OpenAI's protocols send as JSON in a string. */
export function readArguments(value: unknown, path: string): Pick<ToolCallBlock, 'input' | 'malformed'> {
  const read = parseArguments(string(value, path))
  shallow(read.input, path)
  return read
}

export function needsState(path: string, remedy: string): never {
  return invalid(path, `needs stored state, and this server keeps none: ${remedy}`)
}

/**
 * Pairs calls and results, as the adapters do: a call with no result gets an error result, and a result that is
 * repeated or has no call is left out. System messages follow the agent's own prompt and never replace it.
 */
export function toRequest(turns: Turn[], path = 'messages'): ModelRequest {
  const messages: Message[] = []
  const system: string[] = []
  /** Stand-ins that are already in `messages`, by the id of their call. Some models give two calls one id. */
  const awaited = new Map<string, ToolResultBlock[]>()

  for (const turn of turns) {
    if (turn.role === 'system') {
      if (turn.text !== '') system.push(turn.text)
    } else if (turn.role === 'tool') {
      const result = awaited.get(turn.id)?.pop()
      if (result) result.output = turn.output
      if (result && !turn.isError) delete result.isError
    } else if (turn.content.length > 0 || hasExtras(turn)) {
      messages.push(turn)
      const results = (turn.role === 'assistant' ? callsOf(turn) : []).map(({ id, name }): ToolResultBlock => ({
        type: 'tool_result',
        id,
        name,
        output: NO_RESULT,
        isError: true,
      }))
      if (results.length > 0) messages.push({ role: 'tool', content: results })
      for (const { id } of results) awaited.set(id, [])
      for (const result of results.toReversed()) awaited.get(result.id)!.push(result)
    }
  }
  if (messages.length === 0) invalid(path, 'must hold a user message that is not empty')
  return { messages, params: system.length > 0 ? { systemSuffix: system.join('\n\n') } : {} }
}

/** `toRequest` for a program's own call, where a mistake is a TypeError and a system message has no place. */
export function toConversation(messages: unknown, read: Reader<Turn[]>): Message[] {
  try {
    const turns = list(messages, 'messages', (message, path) => {
      const own = read(message, path)
      return own[0]?.role === 'system'
        ? invalid(path, 'is a system message: give its text as the "system" setting')
        : own
    })
    return turns.length === 0 ? [] : toRequest(turns.flat()).messages
  } catch (thrown) {
    throw new TypeError(describeError(thrown), { cause: thrown })
  }
}

export function deniedOutput(reason: unknown): string {
  return `The call was denied${typeof reason === 'string' && reason ? `: ${reason}` : '.'}`
}
