/** From a request to a prompt. The agent keeps its own conversation, so it is sent only what it has not heard. */
import { createHash } from 'node:crypto'
import type * as acp from '@agentclientprotocol/sdk'
import { event, systemBlocks, textOf, type ContentBlock, type Frame, type Message, type ModelRequest } from 'it-harness'
import { toAcpBlock } from '../content.ts'

/** The last request that a session of the agent was given. */
export interface Heard {
  messageCount: number
  /** Digests. */
  lastMessage: string
  system: string
}

export const digest = (text: string): string => createHash('sha256').update(text).digest('base64url')

export function toHeard(request: ModelRequest): Heard {
  const { messages } = request
  return {
    messageCount: messages.length,
    lastMessage: digest(textOf(messages.at(-1)!)),
    system: digest(instructionsOf(request)),
  }
}

/** `notices` tell of attachments that the agent does not take. */
export function toPrompt(
  request: ModelRequest,
  heard: Heard | undefined,
  takes: acp.PromptCapabilities,
): { prompt: acp.ContentBlock[]; notices: Frame[] } {
  const { messages } = request
  const firstNew = messages.findLastIndex(({ role }) => role !== 'user') + 1
  const firstUnheard = heard ? (afterHeard(messages, heard) ?? firstNew) : 0
  const earlier = messages.slice(firstUnheard, firstNew).flatMap(retell)
  const instructions = instructionsOf(request)
  const blocks = [
    ...(instructions && digest(instructions) !== heard?.system ? [words(`Instructions:\n${instructions}\n\n`)] : []),
    ...(earlier.length > 0 ? [words('The conversation so far:'), ...earlier, words('\n\nThe new message:\n')] : []),
    ...messages.slice(Math.max(firstUnheard, firstNew)).flatMap(({ content }) => content as ContentBlock[]),
  ]
  const notices: Frame[] = []
  const prompt = blocks.map((block): acp.ContentBlock => {
    const sent = toAcpBlock(block, takes)
    if (sent) return sent
    const message = `The ${block.type} is left out: the agent does not take it in this form.`
    notices.push(event('attachment_omitted', { message }))
    return { type: 'text', text: `[${message}]` }
  })
  return { prompt, notices }
}

/** Where the next user message stands, in a request that holds the one that was heard. Between is the agent's reply. */
function afterHeard(messages: Message[], { messageCount, lastMessage }: Heard): number | undefined {
  if (messages.length <= messageCount || digest(textOf(messages[messageCount - 1]!)) !== lastMessage) return undefined
  return messages.findIndex(({ role }, index) => index >= messageCount && role === 'user')
}

function instructionsOf({ params }: ModelRequest): string {
  const blocks = [params.system, params.systemSuffix].flatMap(systemBlocks)
  return blocks.map(({ text }) => text).join('\n\n')
}

const words = (text: string): ContentBlock => ({ type: 'text', text })

/** A prompt has no roles, so earlier messages go in as text. */
function retell(message: Message): ContentBlock[] {
  const parts = message.content.flatMap((block): ContentBlock[] => {
    if (block.type === 'reasoning') return []
    if (block.type === 'tool_call') return [words(`[Called ${block.name} with ${JSON.stringify(block.input)}]`)]
    if (block.type !== 'tool_result') return [block]
    return typeof block.output === 'string' ? [words(block.output)] : block.output
  })
  const hosted = message.role === 'assistant' ? (message.hosted ?? []) : []
  const all = [...parts, ...hosted.map(({ id: _, ...call }) => words(`[Tool: ${JSON.stringify(call)}]`))]
  return all.length > 0 ? [words(`\n\n${message.role}:\n`), ...all] : []
}
