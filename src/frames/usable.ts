/** Replies that end well and are of no use. */
import { traitsOf } from './declared.ts'
import { isReplyEvent } from './extras.ts'
import type { Message } from './messages.ts'
import type { ErrorContent, Frame } from './types.ts'

export const UNUSABLE = {
  empty: { message: 'The model gave an empty reply', kind: 'empty_reply', retryable: true },
  noCall: { message: 'The model stopped to call a tool, but gave no call', kind: 'empty_reply', retryable: true },
} satisfies Record<string, Omit<ErrorContent, 'source'>>

/** Whether a reply to these messages must hold something. After tool results, an empty one can be a real end. */
export function followsUser(messages: readonly Message[]): boolean {
  return messages.at(-1)?.role === 'user' && messages.findLast(({ role }) => role !== 'user')?.role !== 'tool'
}

/** Whether a frame gives its reader something: words, sound, a call or a structured answer. Reasoning is no answer, signed or not. */
export function isSubstance(frame: Frame): boolean {
  const { type, content } = frame
  if (type === 'EVENT') return isReplyEvent(frame)
  if (type === 'TEXT') return /\S/.test(content.text)
  if (type === 'REASONING') return false
  if (type === 'TOOL') return content.phase !== 'input'
  if (type === 'MESSAGE') return content.role !== 'user'
  if (type === 'END') return content?.output !== undefined
  return type === 'AUDIO' || traitsOf(type) !== undefined
}
