/** Whole conversations, to and from the AI SDK's UI messages. */
import { extraFrames } from '../../frames/extras.ts'
import { end, reasoning, step, text, toolCall, toolResult } from '../../frames/factories.ts'
import { toMessage, type Message, type MessageInput } from '../../frames/messages.ts'
import type { PendingCall } from '../../frames/params.ts'
import type { Frame } from '../../frames/types.ts'
import { toConversation } from '../protocols/conversation.ts'
import { uiChunks } from './chunks.ts'
import { foldChunks } from './fold.ts'
import { toUserParts } from './parts.ts'
import { readUIMessage } from './read.ts'
import type { UIMessage } from './types.ts'

/**
 * UI messages as a conversation for a model, repaired: a call with no result gets an error result. Reasoning, sources
 * and data parts are left out. It throws a TypeError for a system message, and for what is not a UI message.
 *
 * @example
 * const run = bot.run(fromUIMessages(body.messages))
 */
export function fromUIMessages(messages: readonly { role: string; parts: readonly object[] }[]): Message[] {
  return toConversation(messages, (message, path) => readUIMessage(message, path, { withFiles: true }))
}

/**
 * A conversation as UI messages, with one for all that follows each user message. A result that is the JSON of an
 * object or an array becomes that value. It also takes the messages of `readTranscript`, and then keeps their ids.
 *
 * @example
 * const { messages, pending } = await readTranscript(sessions, 'order-7')
 * const shown = await toUIMessages(messages, { pending })
 */
export async function toUIMessages(
  messages: readonly (MessageInput | { id: string; replyId?: string; message: Message })[],
  { pending }: { pending?: PendingCall[] } = {},
): Promise<UIMessage[]> {
  const groups: (UIMessage | { id: string; frames: Frame[] })[] = []
  for (const [at, given] of messages.entries()) {
    const message = toMessage('message' in given ? given.message : given)
    const id = 'message' in given ? (message.role !== 'user' && given.replyId) || given.id : `message-${at}`
    const last = groups.at(-1)
    if (message.role === 'user') groups.push({ id, role: 'user', parts: toUserParts(message.content) })
    else if (last && 'frames' in last) last.frames.push(...framesOf(message))
    else groups.push({ id, frames: framesOf(message) })
  }
  return Promise.all(
    groups.map(async (group) => {
      if (!('frames' in group)) return group
      const frames = [...group.frames, end('end', group === groups.at(-1) ? { pending } : {})]
      const { metadata: _, ...message } = await foldChunks(uiChunks([{ frames }], { aiSdk: 7, messageId: group.id }))
      return message
    }),
  )
}

function framesOf(message: Exclude<Message, { role: 'user' }>): Frame[] {
  if (message.role === 'tool') {
    return message.content.map((result) =>
      toolResult(result, result.isError ? result.output : parsed(result.output), { isError: result.isError }),
    )
  }
  const blocks = message.content.map((block) =>
    block.type === 'tool_call' ? toolCall(block) : block.type === 'text' ? text(block.text) : reasoning(block.text),
  )
  return [...blocks, ...extraFrames(message), step('end')]
}

/** Text that would not come back the same, such as a number too long for a double, stays text. */
export function parsed(output: unknown): unknown {
  if (typeof output !== 'string' || !/^[[{]/.test(output)) return output
  try {
    const value: unknown = JSON.parse(output)
    return JSON.stringify(value) === output ? value : output
  } catch {
    return output
  }
}
