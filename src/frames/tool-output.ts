/** From a tool's full output to the part that a model sees. */
import { byteLength } from '../platform/bytes.ts'
import { toJsonText } from './json-value.ts'
import type { ContentBlock, ToolResultBlock } from './messages.ts'
import type { ToolResult } from './types.ts'

export const MAX_RESULT_BYTES = 64 * 1024

const MEDIA_TYPES = new Set<unknown>(['image', 'document', 'audio', 'video'])

function isMedia(value: unknown): boolean {
  const block = value as Record<string, unknown> | null | undefined
  if (!MEDIA_TYPES.has(block?.type)) return false
  // A search hit such as { type: 'video', url } is data. An attachment also names its media type.
  return typeof block?.mediaType === 'string' && typeof (block.data ?? block.url) === 'string'
}

function isTextBlock(value: unknown): boolean {
  const block = value as Record<string, unknown> | null | undefined
  return block?.type === 'text' && typeof block.text === 'string' && Object.keys(block).length === 2
}

/** A string stays as it is, content blocks stay blocks, and any other value becomes JSON text. */
export function renderOutput(output: unknown): string | ContentBlock[] {
  if (typeof output === 'string') return output
  if (isMedia(output)) return [output as ContentBlock]
  if (Array.isArray(output) && output.length > 0 && output.every((item) => isMedia(item) || isTextBlock(item))) {
    return output as ContentBlock[]
  }
  return toJsonText(output) ?? ''
}

/** The longest start of `text` that fits in `bytes` of UTF-8, cut between characters. */
function head(text: string, bytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, bytes))).read)
}

function clip(text: string, maxBytes: number): string {
  const size = byteLength(text)
  if (size <= maxBytes) return text
  const notice = `\n[Result truncated: the full size is ${size} bytes.]`
  return head(text, maxBytes - notice.length) + notice
}

/** The full size in bytes of a result that was cut for the model. */
export function cutSizeOf({ output }: Pick<ToolResultBlock, 'output'>): number | undefined {
  const text = typeof output === 'string' ? output : output?.[0]?.text
  const size = /\n\[Result truncated: the full size is (\d+) bytes\.\]$/.exec(String(text).slice(-100))?.[1]
  return size === undefined ? undefined : Number(size)
}

function clipBlocks(blocks: ContentBlock[], maxBytes: number): ContentBlock[] {
  const whole = blocks.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n')
  const text = clip(whole, maxBytes)
  return text === whole ? blocks : [{ type: 'text', text }, ...blocks.filter(({ type }) => type !== 'text')]
}

/** The text of the block, notice included, stays within the limit. Attachments are kept whole. */
export function toResultBlock({ id, name, output, isError, maxBytes }: ToolResult): ToolResultBlock {
  const limit = maxBytes ?? MAX_RESULT_BYTES
  const full = renderOutput(output)
  const seen = typeof full === 'string' ? clip(full, limit) : clipBlocks(full, limit)
  return { type: 'tool_result', id, name, output: seen, ...(isError && { isError }) }
}
