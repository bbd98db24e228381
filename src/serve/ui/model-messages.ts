/** Whole conversations, to and from the AI SDK's model messages, as `generateText` takes and gives them. */
import {
  mediaKind,
  toMessage,
  type AssistantBlock,
  type ContentBlock,
  type MediaBlock,
  type Message,
} from '../../frames/messages.ts'
import type { AssistantMessage, MessageInput, ToolResultBlock } from '../../frames/messages.ts'
import { toBase64 } from '../../platform/bytes.ts'
import { invalid, list, name, object, oneOf, optional, string, type Fields } from '../fields.ts'
import { deniedOutput, readMedia, readParts, readText, toConversation, type Turn } from '../protocols/conversation.ts'
import { outputText } from '../protocols/spans.ts'
import { parsed } from './convert.ts'
import { toFilePart } from './parts.ts'

export type TextPart = { type: 'text'; text: string }
export type FilePart = { type: 'file'; data: string; mediaType: string; filename?: string }
export type ReasoningPart = { type: 'reasoning'; text: string; providerOptions?: Record<string, Record<string, any>> }
export type CallPart = { type: 'tool-call'; toolCallId: string; toolName: string; input: unknown }
export type OutputPart =
  | TextPart
  | { type: 'file-data'; data: string; mediaType: string }
  | { type: 'file-url'; url: string; mediaType?: string }
export type Output =
  | { type: 'text' | 'error-text'; value: string }
  | { type: 'json'; value: any }
  | { type: 'content'; value: OutputPart[] }

/** Fits the `ModelMessage` of `ai` 6 and 7. */
export type ModelMessage =
  | { role: 'user'; content: (TextPart | FilePart)[] }
  | { role: 'assistant'; content: (TextPart | FilePart | ReasoningPart | CallPart)[] }
  | { role: 'tool'; content: { type: 'tool-result'; toolCallId: string; toolName: string; output: Output }[] }

/**
 * A conversation as the AI SDK's model messages. Signed reasoning keeps its signature for `fromModelMessages`, in a
 * form that the AI SDK's providers do not read. Sources and the calls of hosted tools are left out.
 */
export function toModelMessages(messages: readonly MessageInput[]): ModelMessage[] {
  return messages.map(toMessage).map((message): ModelMessage => {
    const { role, content } = message
    if (role === 'user') return { role, content: content.flatMap(toPart) }
    if (role === 'assistant')
      return { role, content: [...content.map(toAssistantPart), ...(message.files ?? []).flatMap(toPart)] }
    const results = content.map((result) => ({
      toolCallId: result.id,
      toolName: result.name,
      output: toOutput(result),
    }))
    return { role, content: results.map((result) => ({ type: 'tool-result', ...result })) }
  })
}

function toPart(block: ContentBlock): (TextPart | FilePart)[] {
  if (block.type === 'text') return [{ type: 'text', text: block.text }]
  return toFilePart(block).map(({ url, ...file }) => ({ ...file, data: url.replace(/^data:[^,]*,/, '') }))
}

function toAssistantPart(block: AssistantBlock): TextPart | ReasoningPart | CallPart {
  if (block.type === 'text') return { type: 'text', text: block.text }
  if (block.type === 'tool_call')
    return { type: 'tool-call', toolCallId: block.id, toolName: block.name, input: block.input }
  const { type, text, ...itHarness } = block
  return { type, text, ...(Object.keys(itHarness).length > 0 && { providerOptions: { itHarness } }) }
}

function toOutput({ output, isError }: ToolResultBlock): Output {
  if (typeof output === 'string') {
    const value = isError ? output : parsed(output)
    return value === output ? { type: isError ? 'error-text' : 'text', value: output } : { type: 'json', value }
  }
  const value = output.flatMap(toPart).map((part): OutputPart => {
    if (part.type === 'text') return part
    const { data, mediaType } = part
    return /^https?:/i.test(data) ? { type: 'file-url', url: data, mediaType } : { type: 'file-data', data, mediaType }
  })
  return { type: 'content', value: isError ? [{ type: 'text', text: 'Error:' }, ...value] : value }
}

/**
 * The AI SDK's model messages as a conversation, repaired as by `fromUIMessages`. Approval parts are left out.
 * It throws a TypeError for a system message, and for what is not a model message.
 */
export function fromModelMessages(messages: readonly { role: string; content: unknown }[]): Message[] {
  return toConversation(messages, (value, path): Turn[] => {
    const { role: given, content } = object(value, path)
    const role = oneOf(given, `${path}.role`, ['system', 'user', 'assistant', 'tool'])
    const at = `${path}.content`
    if (role === 'system') return [{ role, text: string(content, at) }]
    if (role === 'user') return [{ role, content: readParts(content, at, readContent) }]
    return role === 'tool' ? list(content, at, readResult).flat() : readAssistant(content, at)
  })
}

/** A result may stand in an assistant's message, beside its call. What follows it is then a later reply. */
function readAssistant(content: unknown, path: string): Turn[] {
  if (typeof content === 'string') return [{ role: 'assistant', content: readText(content, path) }]
  let reply: AssistantMessage = { role: 'assistant', content: [] }
  const turns: Turn[] = [reply]
  list(content, path, (value, at) => {
    const part = object(value, at)
    if (part.type === 'tool-result') return turns.push(...readResult(part, at))
    if (turns.at(-1) !== reply && part.type !== 'tool-call') turns.push((reply = { role: 'assistant', content: [] }))
    if (part.type === 'text') reply.content.push(...readText(part.text, `${at}.text`))
    else if (part.type === 'file') reply.files = [...(reply.files ?? []), readFile(part, at)]
    else if (part.type === 'reasoning') {
      const { opaque, origin } = Object(Object(part.providerOptions).itHarness) as Extract<
        AssistantBlock,
        { type: 'reasoning' }
      >
      const signed = { ...(opaque !== undefined && { opaque }), ...(origin && { origin }) }
      reply.content.push({ type: 'reasoning', text: string(part.text, `${at}.text`), ...signed })
    } else if (part.type === 'tool-call') {
      const [id, tool] = [name(part.toolCallId, `${at}.toolCallId`), name(part.toolName, `${at}.toolName`)]
      reply.content.push({ type: 'tool_call', id, name: tool, input: part.input ?? {} })
    }
  })
  return turns
}

function readResult(value: unknown, path: string): Turn[] {
  const part = object(value, path)
  if (part.type !== 'tool-result') return []
  const id = name(part.toolCallId, `${path}.toolCallId`)
  const { type, value: said, reason } = object(part.output, `${path}.output`)
  const kind = oneOf(type, `${path}.output.type`, [
    'text',
    'json',
    'error-text',
    'error-json',
    'content',
    'execution-denied',
  ])
  if (kind === 'content') return [{ role: 'tool', id, output: readParts(said, `${path}.output.value`, readContent) }]
  const output = kind === 'execution-denied' ? deniedOutput(reason) : outputText(said)
  return [{ role: 'tool', id, output, isError: kind !== 'text' && kind !== 'json' }]
}

function readContent(value: unknown, path: string): ContentBlock[] {
  const part = object(value, path)
  return part.type === 'text' ? readText(part.text, `${path}.text`) : [readFile(part, path)]
}

/** The AI SDK takes a file as base64, bytes or a URL, bare or in a tagged object, under three names. */
function readFile(part: Fields, path: string): MediaBlock {
  const mediaType = optional(part.mediaType, `${path}.mediaType`, string)
  const filename = optional(part.filename, `${path}.filename`, string)
  const type = string(part.type, `${path}.type`).startsWith('image') ? 'image' : mediaKind(mediaType ?? '')
  // `image` and `image/*` say only what the block's type does.
  const about = { ...(mediaType && /\/[^*]/.test(mediaType) && { mediaType }), ...(filename && { name: filename }) }
  let source = part.image ?? part.data ?? part.url
  if ('type' in Object(source)) {
    const { text, data, url } = source as Fields
    if (typeof text === 'string') return { type, text, ...about }
    source = data ?? url
  }
  if (source instanceof ArrayBuffer) source = new Uint8Array(source)
  if (source instanceof Uint8Array) return { type, data: toBase64(source), ...about }
  if (source instanceof URL) source = source.href
  if (typeof source !== 'string') invalid(path, 'must be text, or a file as base64, bytes or a URL')
  return /^[a-z][\w+.-]*:/i.test(source)
    ? { ...readMedia(type, source, path), ...about }
    : { type, data: source, ...about }
}
