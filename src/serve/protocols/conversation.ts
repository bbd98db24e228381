/** What the HTTP protocols share in reading a conversation. */
import type { ModelRequest } from '../../core/request.ts'
import { callsOf, type MediaBlock, type Message, type TextBlock, type ToolCall } from '../../frames/messages.ts'
import { invalid, string } from '../fields.ts'

/** One message as a client sent it. A result is known by the id of its call alone. */
export type Turn =
  | Exclude<Message, { role: 'tool' }>
  | { role: 'system'; text: string }
  | { role: 'tool'; id: string; output: string; isError?: boolean }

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

/** Checks that calls and results pair up. System messages follow the agent's own prompt and never replace it. */
export function toRequest(turns: Turn[]): ModelRequest {
  const messages: Message[] = []
  const system: string[] = []
  const open = new Map<string, ToolCall>()

  function assertAnswered(): void {
    for (const id of open.keys()) invalid('messages', `has no result for the tool call ${JSON.stringify(id)}`)
  }

  for (const turn of turns) {
    if (turn.role === 'system') {
      if (turn.text !== '') system.push(turn.text)
    } else if (turn.role === 'tool') {
      const { id, output, isError } = turn
      const call = open.get(id) ?? invalid('messages', `has a result for ${JSON.stringify(id)}, which is no open call`)
      open.delete(id)
      const block = { type: 'tool_result' as const, id, name: call.name, output, ...(isError && { isError }) }
      const last = messages.at(-1)
      if (last?.role === 'tool') last.content.push(block)
      else messages.push({ role: 'tool', content: [block] })
    } else if (turn.content.length > 0) {
      assertAnswered()
      messages.push(turn)
      if (turn.role === 'assistant') for (const call of callsOf(turn)) open.set(call.id, call)
    }
  }
  assertAnswered()
  if (messages.length === 0) invalid('messages', 'must hold a user message that is not empty')
  return { messages, params: system.length > 0 ? { systemSuffix: system.join('\n\n') } : {} }
}
