/**
 * The part of a conversation that is over is repaired, translated and encoded once, and kept as JSON text. A request
 * then does that work for its last step alone. If anything in that part changes, even in place, it is made again.
 */
import type { ModelFacts } from '../core/model-info.ts'
import { isUnchanged, listFields, sharedStart } from '../frames/derived.ts'
import type { Message } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import { encodeItems } from './encode.ts'
import type { Fields } from './provider.ts'
import { isNotBlank, type Earlier, type RepairedMessages } from './repair.ts'
import { opaqueOf, stemOf } from './reply.ts'

interface Kept extends Earlier {
  facts: ModelFacts
  settings: string
  messages: Message[]
  fields: unknown[]
}

export interface Translator {
  repair(messages: Message[], earlier: Earlier): RepairedMessages
  /** The wire's items for messages. Of the settings, they may depend only on those of the cache. */
  translate(messages: Message[], params: Params, isStart: boolean): unknown[]
}

export type FindEarlier = (
  messages: Message[],
  params: Params,
  facts: ModelFacts,
  how: Translator,
) => Earlier | undefined

export function createEarlier(): FindEarlier {
  /** By the first message of a conversation. */
  const conversations = new WeakMap<Message, Kept>()

  return (messages, { cacheTtl, cacheBreakpoints }, facts, { repair, translate }) => {
    const settings = `${cacheTtl} ${cacheBreakpoints}`
    let kept = conversations.get(messages[0]!)
    if (kept?.facts !== facts || kept.settings !== settings || !isStartOf(kept, messages)) kept = undefined
    const start = kept?.length ?? 0
    const finished = messages.slice(start, findEnd(messages, start))
    if (finished.length === 0) return kept

    kept ??= { ...nothingEarlier(), facts, settings, messages: [], fields: [] }
    const repaired = repair(finished, kept)
    // Replies in a row are one message on some wires.
    if ((repaired.messages.at(-1)?.role ?? 'assistant') === 'assistant') return start > 0 ? kept : undefined
    const json = encodeItems(translate(repaired.messages, { cacheTtl, cacheBreakpoints }, start === 0))
    // Joining gives one flat string, which is quicker to copy into each request than its many pieces.
    kept.json += start > 0 ? ['', json].join() : json
    kept.length += finished.length
    for (const message of finished) {
      kept.messages.push(message)
      listFields(message, kept.fields)
    }
    for (const { content } of repaired.messages) kept.cacheMarks += countMarks(content)
    for (const id of repaired.callIds) {
      kept.callIds.add(id)
      kept.replacedIds.add(stemOf(id))
    }
    for (const [alias, name] of repaired.toolNames) kept.toolNames.set(alias, name)
    kept.orphans = [...kept.orphans, ...repaired.orphans]
    conversations.set(messages[0]!, kept)
    return kept
  }
}

function nothingEarlier(): Earlier {
  return {
    length: 0,
    json: '',
    cacheMarks: 0,
    callIds: new Set(),
    replacedIds: new Set(),
    toolNames: new Map(),
    orphans: [],
  }
}

function isStartOf(kept: Kept, messages: Message[]): boolean {
  const { length } = kept
  return beginsStep(messages[length]) && sharedStart(kept.messages, messages) === length && isUnchanged(kept.fields)
}

/** Where the last step begins that nothing before it depends on. */
function findEnd(messages: Message[], start: number): number {
  let end = start
  for (let at = start; at < messages.length; at++) {
    if (beginsStep(messages[at])) end = at
    if (awaitsProvider(messages[at]!)) break
  }
  return end
}

/** Every wire sends such a reply, so the messages on its two sides are never joined. */
function beginsStep(message: Message | undefined): boolean {
  if (message?.role !== 'assistant') return false
  return message.content.some((block) =>
    block.type === 'text' ? isNotBlank(block) : block.type === 'tool_call' && !message.interrupted,
  )
}

/** Whether a hosted call that has no result in its own message is sent depends on the later ones. */
function awaitsProvider(message: Message): boolean {
  if (message.role !== 'assistant') return false
  const blocks: Fields[] = message.content.map((block) => opaqueOf(block).block ?? {})
  return blocks.some(
    ({ type, id }) => String(type).endsWith('_tool_use') && !blocks.some((each) => each.tool_use_id === id),
  )
}

function countMarks(blocks: Message['content']): number {
  let count = 0
  for (const block of blocks) {
    if ('cachePoint' in block && block.cachePoint) count++
    if (block.type === 'tool_result' && Array.isArray(block.output)) count += countMarks(block.output)
  }
  return count
}
