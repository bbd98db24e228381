/** A conversation as the protocol's items. */
import { callsOf, textOf, type ContentBlock, type Message, type ToolCall, type ToolResultBlock } from 'it-harness'
import { formatOf, type Config } from './options.ts'

/** Entries with the same key say the same, be one of them speech and the other its transcript. */
export interface Entry {
  key: string
  /** What puts it on a server that lacks it. Speech with no words has none. */
  item?: object
  /** The start of a reply that failed. */
  isFailed?: boolean
}

const entryOf = (item: object): Entry => ({ key: JSON.stringify(item), item })

export function userEntry(text: string): Entry {
  return entryOf({ type: 'message', role: 'user', content: [{ type: 'input_text', text }] })
}

export function assistantEntry(text: string, { provider }: Config): Entry {
  const type = provider === 'openai' || provider === 'azure' ? 'output_text' : 'text'
  return entryOf({ type: 'message', role: 'assistant', content: [{ type, text }] })
}

export function callEntry({ id, name, input, malformed }: ToolCall): Entry {
  return entryOf({ type: 'function_call', call_id: id, name, arguments: malformed ?? JSON.stringify(input ?? {}) })
}

function resultEntry({ id, output, isError }: ToolResultBlock): Entry {
  const wordsOf = (block: ContentBlock): string =>
    block.text ?? `[The ${block.type} is left out: results are text here.]`
  const words = typeof output === 'string' ? output : output.map(wordsOf).join('\n')
  return entryOf({ type: 'function_call_output', call_id: id, output: isError ? `Error: ${words}` : words })
}

function partOf(block: ContentBlock, { format }: Config): object {
  if (block.type === 'text' || block.text !== undefined) return { type: 'input_text', text: block.text }
  const { type, mediaType, data } = block
  if (type === 'audio' && data !== undefined && formatOf(mediaType) === format)
    return { type: 'input_audio', audio: data }
  if (type === 'image' && data !== undefined)
    return { type: 'input_image', image_url: `data:${mediaType};base64,${data}` }
  throw new TypeError(`A realtime model takes text, inline images and inline ${format}, not this ${mediaType ?? type}`)
}

/** It throws a TypeError for an attachment that the protocol has no place for. */
export function toEntries(messages: readonly Message[], config: Config): Entry[] {
  return messages.flatMap((message): Entry[] => {
    if (message.role === 'tool') return message.content.map(resultEntry)
    if (message.role === 'user') {
      return [
        entryOf({ type: 'message', role: 'user', content: message.content.map((block) => partOf(block, config)) }),
      ]
    }
    const words = textOf(message)
    return [...(words === '' ? [] : [assistantEntry(words, config)]), ...callsOf(message).map(callEntry)]
  })
}

/** A request that adds to a conversation. What a failed attempt at it left there is not added twice. */
export function extended(known: readonly Entry[], added: readonly Entry[]): Entry[] {
  const before = known.at(-1)?.isFailed ? known.slice(0, -1) : known
  for (let start = Math.max(0, before.length - added.length); start < before.length; start++) {
    if (start + sharedLength(before, start, added) === before.length) return [...before.slice(0, start), ...added]
  }
  return [...known, ...added]
}

/** A request that tells a conversation again from some point on. Where none fits, it is a new conversation. */
export function retold(known: readonly Entry[], told: readonly Entry[]): Entry[] {
  let best = { start: 0, length: 1 }
  for (let start = 0; start < known.length; start++) {
    const length = sharedLength(known, start, told)
    if (length >= best.length) best = { start, length }
  }
  return [...known.slice(0, best.start), ...told]
}

function sharedLength(known: readonly Entry[], start: number, given: readonly Entry[]): number {
  let length = 0
  while (length < given.length && known[start + length]?.key === given[length]!.key) length++
  return length
}
