/** Chat Completions has no place for reasoning, so each server has its own. It goes back where it came from. */
import { textOf, type AssistantMessage } from '../../../frames/messages.ts'
import type { Fields } from '../../provider.ts'
import { opaqueOf, type Reply } from '../../reply.ts'

/** An entry of `reasoning_details`, or a piece of one. */
interface Detail extends Fields {
  type?: string
  index?: number
  text?: string
  summary?: string
  signature?: string
}

/** A part of `content`, where that is an array. */
export interface Part {
  type?: string
  text?: string
  thinking?: string | Part[]
  summary?: Part[]
  signature?: string
}

export interface ThoughtDelta {
  reasoning_content?: unknown
  reasoning?: unknown
  reasoning_text?: unknown
  reasoning_details?: Detail[] | null
  reasoning_opaque?: string | null
  extra_content?: Fields | null
}

/** How reasoning arrived. Its text is in the REASONING frames. */
interface Thought extends Fields {
  /** The field of the message that held the text, or the type of the content part. */
  field?: string
  partType?: string
  signature?: string
  details?: Detail[]
  extra?: Fields
}

const TEXT_FIELDS = ['reasoning_content', 'reasoning', 'reasoning_text'] as const

export interface ThoughtReader {
  read(delta: ThoughtDelta): void
  readPart(part: Part): void
  /** Closes the reasoning so far. */
  flush(): void
}

export function readThoughts(reply: Reply): ThoughtReader {
  let pending: Thought | undefined

  function read(delta: ThoughtDelta): void {
    // Servers that fill several fields put the same text in each.
    const field = TEXT_FIELDS.find((name) => delta[name] && typeof delta[name] === 'string')
    if (field) {
      ;(pending ??= {}).field = field
      reply.reasoning(delta[field] as string)
    }
    if (Array.isArray(delta.reasoning_details)) {
      for (const detail of delta.reasoning_details) {
        addDetail(((pending ??= {}).details ??= []), detail)
        if (!field) reply.reasoning(detail.text ?? detail.summary)
      }
    }
    if (delta.reasoning_opaque) (pending ??= {}).extra = { reasoning_opaque: delta.reasoning_opaque }
    if (delta.extra_content) (pending ??= {}).extra = { extra_content: delta.extra_content }
  }

  function readPart(part: Part): void {
    const thought = (pending ??= {})
    thought.partType = part.type
    const inner = part.thinking ?? part.summary ?? [part]
    for (const { text, signature } of typeof inner === 'string' ? [{ text: inner } as Part] : inner) {
      reply.reasoning(text)
      if (signature || part.signature) thought.signature = signature || part.signature
    }
  }

  function flush(): void {
    if (pending) reply.opaque({ thought: pending })
    pending = undefined
  }

  return { read, readPart, flush }
}

/** Text and summaries arrive in pieces and must go back whole. Encrypted entries are whole already. */
function addDetail(details: Detail[], piece: Detail): void {
  const last = details.at(-1)
  const key = piece.type === 'reasoning.summary' ? 'summary' : 'text'
  const isSame = last && last.type === piece.type && last.index === piece.index && piece.data === undefined
  if (!isSame || (last.signature && piece[key])) return void details.push({ ...piece })
  const given = Object.entries(piece).filter(([, value]) => value)
  Object.assign(last, Object.fromEntries(given), { [key]: (last[key] ?? '') + (piece[key] ?? '') })
}

/** The fields that carry a message's reasoning back. */
export function thoughtFields(message: AssistantMessage): Fields | undefined {
  let all: Thought | undefined
  let text = ''
  const details: Detail[] = []
  for (const block of message.content) {
    if (block.type !== 'reasoning') continue
    text += block.text
    const thought: Thought | undefined = opaqueOf(block).thought
    if (thought) all = { ...all, ...thought }
    for (const detail of thought?.details ?? []) addDetail(details, detail)
  }
  if (!all) return undefined

  const { field, partType, signature, extra } = all
  const fields: Fields = { ...extra }
  if (details.length > 0) fields.reasoning_details = details
  // Beside the details, `reasoning` is only a copy of them.
  if (field && !(field === 'reasoning' && details.length > 0)) fields[field] = text
  if (partType) {
    const part =
      partType === 'thinking'
        ? { type: partType, thinking: [{ type: 'text', text }], signature }
        : { type: partType, summary: [{ type: 'summary_text', text, signature }] }
    fields.content = textOf(message) ? [part, { type: 'text', text: textOf(message) }] : [part]
  }
  return fields
}
