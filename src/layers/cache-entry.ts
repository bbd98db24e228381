/** The key and the stored form of a cached reply. */
import type { ModelRequest } from '../core/request.ts'
import { extraFrames, type ReplyExtras } from '../frames/extras.ts'
import { end, reasoning, step, text, toolCall } from '../frames/factories.ts'
import type { AssistantBlock } from '../frames/messages.ts'
import type { Frame, StopReason } from '../frames/types.ts'
import { sha256 } from '../platform/digest.ts'

const VERSION = 1
const NO_PART_OF_KEY = new Set(['label', 'session', 'sessionTurn', 'notes', 'maxIterations', 'subAgent'])

export interface CacheEntry extends ReplyExtras {
  /** Milliseconds since the epoch. */
  storedAt: number
  reason: StopReason
  provider?: string
  model?: string
  content: AssistantBlock[]
  output?: unknown
}

/** A hash of all that can change the reply. */
export function cacheKey(scope: unknown, { messages, params }: ModelRequest): string {
  const sorted = Object.entries(params)
    .filter(([key]) => !NO_PART_OF_KEY.has(key))
    .sort(([a], [b]) => (a < b ? -1 : 1))
  return sha256(JSON.stringify([scope, sorted, messages]))
}

export function encodeEntry(entry: CacheEntry): string {
  return JSON.stringify({ version: VERSION, ...entry })
}

export function decodeEntry(stored: string): CacheEntry {
  const entry = JSON.parse(stored) as CacheEntry & { version: number }
  if (entry?.version > VERSION) throw new Error(`The entry has version ${entry.version}, and only ${VERSION} is known`)
  const isBlock = (block: AssistantBlock): boolean =>
    typeof (block?.type === 'tool_call' ? block.name : block?.text) === 'string'
  if (entry?.version === VERSION && Array.isArray(entry.content) && entry.content.every(isBlock)) return entry
  throw new Error('The entry is not a cached reply')
}

/** They report no usage, since nothing is billed. */
export function entryFrames(entry: CacheEntry): Frame[] {
  const { content, reason, provider, model, output, logprobs } = entry
  return [
    ...content.map(blockFrame),
    ...extraFrames(entry),
    step(reason, { ...(provider && { provider }), ...(model && { model }), ...(logprobs && { logprobs }) }),
    end(reason, output === undefined ? undefined : { output }),
  ]
}

function blockFrame(block: AssistantBlock): Frame {
  if (block.type === 'text') return text(block.text)
  if (block.type === 'tool_call') return toolCall({ id: block.id, name: block.name, input: block.input })
  const { type: _, text: words, ...rest } = block
  return reasoning(words, rest)
}
