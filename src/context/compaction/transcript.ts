/** Messages as plain text: to measure, to recognise and to summarise. */
import { scanMessages } from '../../frames/derived.ts'
import type { Message } from '../../frames/messages.ts'
import { byteLength } from '../../platform/bytes.ts'

export type CountTokens = (text: string) => number

type Block = Message['content'][number]

/** A guess, since the real cost depends on the provider and on the pixels or pages. */
const ATTACHMENT_TOKENS = 1500

/** A little more than most tokenizers count. */
export function estimateTokens(text: string): number {
  return Math.ceil(byteLength(text) / 3.5)
}

export function render({ role, content }: Message): string {
  return `${role}: ${renderBlocks(content)}\n\n`
}

export function renderBlocks(blocks: string | readonly Block[]): string {
  return typeof blocks === 'string' ? blocks : blocks.flatMap(renderBlock).join('\n')
}

function renderBlock(block: Block): string | [] {
  switch (block.type) {
    case 'text':
      return block.reminder ? [] : block.text
    case 'reasoning':
      return []
    case 'tool_call':
      return `[call ${block.name} ${JSON.stringify(block.input)}]`
    case 'tool_result':
      return `[${block.name} ${block.isError ? 'failed' : 'returned'}] ${renderBlocks(block.output)}`
    default:
      return `[${block.type} ${block.name ?? block.mediaType ?? ''}]${block.text ?? ''}`
  }
}

/** The size of messages in tokens. */
export type Measure = (messages: readonly Message[]) => number

export interface Measures {
  measure: Measure
  /** The same for a whole conversation. It goes on from the last round's sum. */
  measureAll: Measure
  /** The messages after the last one that has been counted. */
  uncounted(messages: readonly Message[]): Message[]
}

/** Each message is counted once. */
export function createMeasure(count: CountTokens): Measures {
  const sizes = new WeakMap<Message, number>()

  function unrendered(block: Block): number {
    if (block.type === 'reasoning' || (block.type === 'text' && block.reminder)) return count(block.text)
    if (block.type === 'tool_result') return Array.isArray(block.output) ? sum(block.output, unrendered) : 0
    return 'data' in block || 'url' in block || 'fileId' in block ? ATTACHMENT_TOKENS : 0
  }

  function sizeOf(message: Message): number {
    if (!sizes.has(message)) sizes.set(message, count(render(message)) + sum<Block>(message.content, unrendered))
    return sizes.get(message)!
  }

  return {
    measure: (messages) => sum(messages, sizeOf),
    measureAll: scanMessages(0, (total, message) => total + sizeOf(message)),
    uncounted: (messages) => messages.slice(messages.findLastIndex((message) => sizes.has(message)) + 1),
  }
}

function sum<T>(items: readonly T[], valueOf: (item: T) => number): number {
  return items.reduce((total, item) => total + valueOf(item), 0)
}

/** The start of a text, in about `length` characters. It never splits a surrogate pair. */
export function head(text: string, length: number): string {
  const end = Math.max(1, Math.floor(length))
  return text.slice(0, text.codePointAt(end - 1)! > 0xffff ? end + 1 : end)
}

/** The start of a text, in about `tokens`. */
export function headTokens(text: string, tokens: number, count: CountTokens): string {
  return head(text, (text.length * tokens) / Math.max(1, count(text)))
}
