import { createHash } from 'node:crypto'
import type { ModelRequest } from '../core/request.ts'
import { scopeKey } from '../core/scope.ts'
import type { Run } from '../core/types.ts'
import type { Message } from '../frames/messages.ts'
import { keptSettings } from '../frames/params.ts'
import { remember } from '../observe/recent.ts'
import { outlineOf } from './outlines.ts'
import { toRanges, type Part } from './sent.ts'
import type { Fact } from './trace-file.ts'

/** Which words of the messages are written: all, the text of the user's latest, or none. */
export type Words = 'all' | 'prompt' | 'none'

interface Written {
  index: number
  messages: number[]
}

type Block = Message['content'][number] & { cachePoint?: boolean }

/** Gives the entries for a request: the parts that the file does not have yet, and then the request. */
export function createRequestWriter(): (request: ModelRequest, run: Run | undefined, words: Words) => Fact[] {
  const byDigest = new Map<string, number>()
  const byObject = new WeakMap<object, number>()
  const latest = new Map<string | number | undefined, Written>()
  const OF_RUN = scopeKey<{ latest?: Written }>('latest traced request')
  let requests = 0

  return ({ messages, params }, run, words) => {
    const facts: Fact[] = []

    function store(kind: Part['kind'], value: object, outline?: () => object): number {
      const digest = createHash('sha256').update(kind).update(JSON.stringify(value)).digest('base64')
      if (!byDigest.has(digest)) {
        byDigest.set(digest, byDigest.size)
        facts.push({
          type: 'part',
          kind,
          ...(outline && words !== 'all' ? { value: outline(), outline: true } : { value }),
        })
      }
      return byDigest.get(digest)!
    }

    const promptStart = words === 'prompt' ? messages.findLastIndex(({ role }) => role !== 'user') + 1 : Infinity

    function storeMessage(message: Message, at: number): number {
      if (byObject.has(message)) return byObject.get(message)!
      // Cache marks move with every request.
      const content = message.content.map(({ cachePoint: _, ...block }: Block) => block)
      const outline = (block: { type: string }): object =>
        at >= promptStart && block.type === 'text' ? block : outlineOf(block)
      const id = store('message', { ...message, content }, () => ({
        role: message.role,
        content: content.map(outline),
      }))
      byObject.set(message, id)
      return id
    }

    const { tools = [], system, systemSuffix, ...settings } = keptSettings(params)
    const parts = {
      tools: tools.map((tool) => store('tool', tool, () => outlineOf(tool))),
      system: store('system', { system, systemSuffix }),
      settings: store('settings', settings),
    }
    const written = { index: requests++, messages: messages.map(storeMessage) }
    const own = OF_RUN.state(run, () => ({})) ?? {}
    // With no session, a conversation is known by its first message, and only if the request continues it.
    const conversation = params.session ?? written.messages[0]
    let previous = own.latest ?? latest.get(conversation)
    let kept = previous ? sharedStart(previous.messages, written.messages) : 0
    if (!own.latest && params.session === undefined && kept !== previous?.messages.length)
      [previous, kept] = [undefined, 0]
    own.latest = written
    remember(latest, conversation, written)

    const cachePoints = messages.flatMap(({ content }, at) =>
      content.some((block: Block) => block.cachePoint) ? at : [],
    )
    const added = toRanges(written.messages.slice(kept))
    return [
      ...facts,
      { type: 'request', previous: previous?.index, kept, added, ...parts, cachePoints, label: params.label },
    ]
  }
}

function sharedStart(one: number[], other: number[]): number {
  const first = one.findIndex((id, at) => id !== other[at])
  return first < 0 ? one.length : first
}
