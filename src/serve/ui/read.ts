/** UI messages, as `useChat` sends them. */
import { mediaKind, textOf } from '../../frames/messages.ts'
import type { AssistantMessage, ContentBlock, MediaBlock, ToolCall } from '../../frames/messages.ts'
import { renderOutput } from '../../frames/tool-output.ts'
import { boolean, list, name, object, oneOf, optional, string, type Fields } from '../fields.ts'
import { deniedOutput, readMedia, readText, type Turn } from '../protocols/conversation.ts'
import { outputText } from '../protocols/spans.ts'
import type { SentReplies } from '../replies.ts'
import { NEVER_MADE } from './tool-chunks.ts'

const BLOCK_FIELDS = ['type', 'text', 'mediaType', 'data', 'name']

/** No model is sent an assistant's files, so only a conversion needs `withFiles`. */
export function readUIMessage(value: unknown, path: string, { withFiles = false } = {}): Turn[] {
  const message = object(value, path)
  const role = oneOf(message.role, `${path}.role`, ['system', 'user', 'assistant'])
  if (role === 'assistant') return readSteps(message.parts, `${path}.parts`, withFiles)
  const content = readUserParts(message.parts, `${path}.parts`)
  return [role === 'user' ? { role, content } : { role, text: textOf({ content }) }]
}

export function readUserParts(parts: unknown, path: string): ContentBlock[] {
  return list(parts, path, (value, at): ContentBlock[] => {
    const part = object(value, at)
    if (part.type === 'text') return readText(part.text, `${at}.text`)
    return part.type === 'file' ? [readFile(part, at)] : []
  }).flat()
}

function readFile(part: Fields, path: string, readSource = readMedia): MediaBlock {
  const mediaType = string(part.mediaType, `${path}.mediaType`)
  const named = typeof part.filename === 'string' && { name: part.filename }
  // A browser gives no type for a file that it does not know, but its data URL has one.
  const media = readSource(mediaKind(mediaType), part.url, `${path}.url`)
  return { ...media, mediaType: mediaType || (media.mediaType ?? ''), ...named }
}

/** An app may have stored a generated file under an address of its own, such as `/files/1.png`. */
function readAnySource(type: MediaBlock['type'], value: unknown, path: string): MediaBlock {
  const url = string(value, path)
  return /^data:[^,]{1,255};base64,/i.test(url) ? readMedia(type, url, path) : { type, url }
}

function isToolPart({ type, toolCallId, state, errorText }: Fields): boolean {
  if (state === 'output-available' || state === 'output-error') return errorText !== NEVER_MADE
  return /^(tool-|dynamic-tool$)/.test(type as string) && Boolean(toolCallId) && state !== 'input-streaming'
}

function readCall(part: Fields, path: string): ToolCall {
  return {
    id: name(part.toolCallId, `${path}.toolCallId`),
    name: name(part.toolName ?? string(part.type, `${path}.type`).replace(/^tool-/, ''), `${path}.toolName`),
    input: part.input ?? {},
  }
}

function readResult({ state, output, errorText, approval }: Fields): { output: unknown; isError?: true } | undefined {
  if (state === 'output-available') return { output: withoutForeignBlocks(output ?? null) }
  if (state === 'output-error') return { output: outputText(errorText), isError: true }
  const { approved, reason } = Object(approval) as Fields
  if (state !== 'output-denied' && approved !== false) return undefined
  return { output: deniedOutput(reason), isError: true }
}

/** An output that is made of content blocks may hold only what a user's message may. Otherwise it is JSON text. */
function withoutForeignBlocks(output: unknown): unknown {
  const blocks = renderOutput(output)
  const isPlain = (block: Fields): boolean =>
    Object.entries(block).every(([key, value]) =>
      key === 'url' ? /^https?:\/\//i.test(value as string) : BLOCK_FIELDS.includes(key) && typeof value === 'string',
    )
  return typeof blocks === 'string' || blocks.every((block) => isPlain({ ...block })) ? output : outputText(output)
}

/** One UI message holds all the steps of a run. Of a call that one step has twice, the first result counts. */
function readSteps(parts: unknown, path: string, withFiles: boolean): Turn[] {
  let reply: AssistantMessage = { role: 'assistant', content: [] }
  const turns: Turn[] = [reply]
  const calls = new Set<string>()
  list(parts, path, (value, at) => {
    const part = object(value, at)
    const type = string(part.type, `${at}.type`)
    if (type === 'step-start') {
      turns.push((reply = { role: 'assistant', content: [] }))
      calls.clear()
    } else if (type === 'text') reply.content.push(...readText(part.text, `${at}.text`))
    else if (type === 'file' && withFiles) (reply.files ??= []).push(readFile(part, at, readAnySource))
    else if (isToolPart(part)) {
      const [call, result] = [readCall(part, at), readResult(part)]
      const key = JSON.stringify(call)
      if (!calls.has(key)) reply.content.push({ type: 'tool_call', ...call })
      calls.add(key)
      if (result) turns.push({ role: 'tool', id: call.id, ...result, output: renderOutput(result.output) })
    }
  })
  return turns
}

/** What the last step of an assistant's message answers. */
export function readReplies(parts: unknown, path: string): SentReplies {
  let replies: SentReplies = { approvals: [], results: [] }
  list(parts, path, (value, at) => {
    const part = object(value, at)
    if (part.type === 'step-start') replies = { approvals: [], results: [] }
    else if (part.state === 'approval-requested') replies.unanswered = String(Object(part.approval).id)
    else if (part.state === 'approval-responded') {
      const approval = object(part.approval, `${at}.approval`)
      const reason = optional(approval.reason, `${at}.approval.reason`, string)
      replies.approvals.push({
        approvalId: name(approval.id, `${at}.approval.id`),
        approved: boolean(approval.approved, `${at}.approval.approved`),
        ...(reason && { reason }),
        call: readCall(part, at),
      })
    } else if (isToolPart(part)) {
      const result = readResult(part)
      if (result) replies.results.push({ id: readCall(part, at).id, ...result })
    }
  })
  return replies
}
