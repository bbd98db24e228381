/** Changes the words in plain data. Nothing is mutated, and what does not change keeps its identity. */
import { moveCitations } from '../core/move-citations.ts'
import { isReplyEvent, type TokenLogprob } from '../frames/extras.ts'
import { textOf, type AssistantMessage, type MediaBlock, type ReasoningBlock } from '../frames/messages.ts'
import type { Frame } from '../frames/types.ts'

export type TextChange = (text: string) => string

/** The fields of frames, messages and blocks that hold anyone's words, and those that lead to more such fields. */
const DATA_FIELDS = new Set([
  'text',
  'url',
  'input',
  'malformed',
  'output',
  'state',
  'refusal',
  'detail',
  'message',
  'title',
  'quote',
])
const NESTED_FIELDS = new Set(['content', 'pending', 'children', 'cause', 'error', 'sources', 'files', 'hosted'])

/** The names under which opaque data has ciphertext and ids. Random characters match a pattern by chance. */
const SEALED = /[sS]ignature|[eE]ncrypted|redacted|opaque|^container$|(^i|_i|I)d$/

function mapEntries<Value>(value: Value, change: (key: string, item: unknown) => [string, unknown]): Value {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value
  const entries: [string, unknown][] = []
  let isChanged = false
  for (const key of Object.keys(value)) {
    const item = value[key as keyof Value]
    const entry = change(key, item)
    isChanged ||= entry[0] !== key || !Object.is(entry[1], item)
    entries.push(entry)
  }
  if (!isChanged) return value
  return (Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries)) as Value
}

/** Every string, key and number of any JSON value, but for the bytes of an attachment. */
export function mapData<Value>(value: Value, change: TextChange): Value {
  if (typeof value === 'string' || typeof value === 'number') {
    const changed = change(String(value))
    return changed === String(value) ? value : (changed as Value)
  }
  if (isSignedBlock(value)) return mapSigned(value, change, mapData)
  return mapEntries(value, (key, item) => {
    if (key === 'data' && isAttachment(value as MediaBlock)) return [key, item]
    return [Array.isArray(value) ? key : change(key), mapData(item, change)]
  })
}

/** The words in messages, blocks or a frame's content. Ids, names, roles and counts stay. */
export function mapContent<Value>(value: Value, change: TextChange): Value {
  if (isSignedBlock(value)) return mapSigned(value, change, mapContent)
  const mapped = mapEntries(value, (key, item) => {
    if (DATA_FIELDS.has(key)) return [key, mapData(item, change)]
    return [key, Array.isArray(value) || NESTED_FIELDS.has(key) ? mapContent(item, change) : item]
  })
  const { role, sources, logprobs } = (value ?? {}) as Partial<AssistantMessage>
  if (!logprobs && !(sources && role === 'assistant')) return mapped
  return withReferences(value as AssistantMessage, mapped as AssistantMessage, change) as Value
}

/** A message's citations follow its words. Tokens spell the words out, so they are kept whole or not at all. */
function withReferences(
  old: AssistantMessage,
  mapped: AssistantMessage,
  change: TextChange,
): Partial<AssistantMessage> {
  const { logprobs, ...rest } = mapped
  const kept = Array.isArray(logprobs) && changesTokens(logprobs, change) ? rest : mapped
  if (mapped === old || !old.sources) return kept
  const sources = mapped.sources!.map((source, at) => ({ ...source, text: old.sources![at]!.text }))
  return { ...kept, sources: moveCitations(sources, textOf(old), textOf(mapped), change) }
}

function changesTokens(logprobs: TokenLogprob[], change: TextChange): boolean {
  const spelt = logprobs.map(({ token }) => token).join('')
  return change(spelt) !== spelt
}

function isAttachment({ type, mediaType, data }: MediaBlock): boolean {
  return ['image', 'document', 'audio', 'video'].includes(type) && mediaType !== undefined && typeof data === 'string'
}

function isSignedBlock(value: unknown): value is ReasoningBlock {
  const block = value as Partial<ReasoningBlock> | null | undefined
  return block?.type === 'reasoning' && block.opaque !== undefined
}

/** A signature is kept whole or not at all. */
function mapSigned<Block extends ReasoningBlock>(block: Block, change: TextChange, map: typeof mapData): Block {
  const plain = unsigned(block)
  const mapped = map(plain, change)
  return mapped === plain && !changesOpaque(block.opaque, change) ? block : mapped
}

/** Whether the words in a provider's opaque data would change, such as a summary or the input of a server tool. */
export function changesOpaque(opaque: unknown, change: TextChange): boolean {
  if (typeof opaque === 'string') return change(opaque) !== opaque
  const fields = Object(opaque) as Record<string, unknown>
  return Object.entries(fields).some(([key, item]) => {
    if (key === 'input') return mapData(item, change) !== item
    const isSealed = typeof item === 'string' && SEALED.test(key === 'data' ? String(fields.type) : key)
    return !isSealed && changesOpaque(item, change)
  })
}

/** Reasoning that no provider gets back. */
export function unsigned<Value>(reasoning: Value): Value {
  const { opaque: _, origin: __, ...rest } = reasoning as ReasoningBlock
  return rest as Value
}

/** A frame that is whole in itself. */
export function mapFrame(frame: Frame, change: TextChange): Frame {
  const field = freeField(frame)
  let content = mapContent(frame.content, change) as Record<string, unknown>
  if (field && content?.[field] !== undefined) {
    const value = (isReplyEvent(frame) ? mapContent : mapData)(content[field], change)
    if (value !== content[field]) content = { ...content, [field]: value }
  }
  return content === frame.content ? frame : ({ ...frame, content } as Frame)
}

/** A field that holds words in this type of frame alone. */
function freeField(frame: Frame): string | undefined {
  if (frame.type === 'EVENT') return 'data'
  if (frame.type === 'ABORT' || frame.type === 'CANCEL') return 'reason'
  return frame.type === 'PARAM' && ['system', 'systemSuffix'].includes(frame.content.key) ? 'value' : undefined
}
