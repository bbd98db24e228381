/** AG-UI's RunAgentInput. */
import type { ContentBlock } from '../../frames/messages.ts'
import type { ToolSpec } from '../../frames/params.ts'
import { boolean, list, name, object, oneOf, optional, string, type Fields } from '../fields.ts'
import { readChatMessage } from '../protocols/chat.ts'
import { readMedia, readText, type Turn } from '../protocols/conversation.ts'
import { outputText } from '../protocols/spans.ts'
import type { Approval, SentReplies } from '../replies.ts'
import { readTool } from '../settings.ts'

export interface AgUiInput {
  ids: { threadId?: string; runId?: string }
  /** One for each message. Those that only a page needs have none. */
  turns: (Turn | undefined)[]
  context: string[]
  tools: ToolSpec[]
  replies: SentReplies
}

export function readAgUiInput(body: Fields): AgUiInput {
  const context = list(body.context ?? [], 'context', readContext)
  const turns = list(body.messages, 'messages', readMessage)
  const since = turns.slice(turns.findLastIndex((turn) => turn?.role === 'user' || turn?.role === 'assistant') + 1)
  const approvals = list(body.resume ?? [], 'resume', readResume)
  // The client insists on an entry for each interrupt, even where the user has moved on with a new message.
  const hasMovedOn = turns.findLast(Boolean)?.role === 'user' && approvals.every(({ approved }) => !approved)
  return {
    ids: { threadId: optional(body.threadId, 'threadId', string), runId: optional(body.runId, 'runId', string) },
    turns,
    context,
    tools: list(body.tools ?? [], 'tools', (tool, path) => readTool(tool, path, 'parameters')),
    replies: {
      approvals: hasMovedOn ? [] : approvals,
      // The first of a repeated result counts, and a later one in this list would.
      results: since
        .flatMap((turn) => (turn?.role === 'tool' ? [{ id: turn.id, output: turn.output, isError: turn.isError }] : []))
        .reverse(),
    },
  }
}

function readResume(value: unknown, path: string): Approval {
  const entry = object(value, path)
  const approvalId = name(entry.interruptId, `${path}.interruptId`)
  if (oneOf(entry.status, `${path}.status`, ['resolved', 'cancelled']) === 'cancelled')
    return { approvalId, approved: false }
  const payload = object(entry.payload, `${path}.payload`)
  const reason = optional(payload.reason, `${path}.payload.reason`, string)
  return { approvalId, approved: boolean(payload.approved, `${path}.payload.approved`), ...(reason && { reason }) }
}

function readContext(value: unknown, path: string): string {
  const item = object(value, path)
  return `${string(item.description, `${path}.description`)}: ${string(item.value, `${path}.value`)}`
}

/** But for its attachments and the spelling of two fields, a message is one of Chat Completions. */
function readMessage(value: unknown, path: string): Turn | undefined {
  const { role, content, toolCalls, toolCallId, error } = object(value, path)
  if (role === 'reasoning' || role === 'activity') return undefined
  if (role === 'user' && Array.isArray(content))
    return { role, content: list(content, `${path}.content`, readPart).flat() }
  const turn = readChatMessage({ role, content, tool_calls: toolCalls, tool_call_id: toolCallId }, path)
  return turn.role === 'tool' && error ? { ...turn, output: turn.output || outputText(error), isError: true } : turn
}

function readPart(value: unknown, path: string): ContentBlock[] {
  const part = object(value, path)
  const type = oneOf(part.type, `${path}.type`, ['text', 'image', 'document', 'audio', 'video'])
  if (type === 'text') return readText(part.text, `${path}.text`)
  const at = `${path}.source`
  const source = object(part.source, at)
  if (oneOf(source.type, `${at}.type`, ['url', 'data']) === 'url') return [readMedia(type, source.value, `${at}.value`)]
  return [{ type, mediaType: string(source.mimeType, `${at}.mimeType`), data: string(source.value, `${at}.value`) }]
}
