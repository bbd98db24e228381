/**
 * A tap inside an agent may see words that a later stage removes. So it writes outlines: frames without their words.
 * When the trace is read, an outline gets its words back from a later tap that saw them unchanged.
 */
import { createHmac } from 'node:crypto'
import { isSubAgentEvent, type SubAgentEvent } from '../core/sub-agent-events.ts'
import { text } from '../frames/factories.ts'
import { isFrame, isTerminal, isText, isToolCall, isToolResult } from '../frames/guards.ts'
import { isKeptSetting } from '../frames/params.ts'
import type { Frame } from '../frames/types.ts'
import type { Seen, Sighting } from './trace-file.ts'
import { asText } from './format.ts'
import { bodyOf } from './words.ts'

/** The fields of a frame, a block or a tool that hold nobody's words. */
const FACTS = new Set(
  'type phase id name isError role key model provider usage source kind status attempt attempts delayMs mediaType'.split(
    ' ',
  ),
)

/** The reasons of a RESET that the inspector reads. Any other may be someone's words. */
const REASONS = new Set<unknown>(['retry', 'fallback', 'hook'])

/** The facts among the fields, and as `withheld` the size of the others. */
export function outlineOf(fields: object): { withheld?: number } {
  const entries = Object.entries(fields)
  const sizes = entries.filter(([key]) => !FACTS.has(key)).map(([, value]) => asText(value).length)
  const facts = Object.fromEntries(entries.filter(([key]) => FACTS.has(key)))
  return sizes.length > 0 ? { ...facts, withheld: sizes.reduce((sum, size) => sum + size) } : facts
}

/** A frame as the file holds it: whole, or with `capture` off as its outline. Sound is always an outline. */
export function keptFrame(frame: Frame, capture: boolean): Pick<Seen, 'frame' | 'withheld'> {
  const { type, content } = frame
  if (capture && carriesFrame(frame)) {
    const inner = keptFrame(frame.content.data.frame, capture)
    return { frame: { type, content: { ...content, data: { ...frame.content.data, ...inner } } } as Frame }
  }
  const isPrivate = frame.type === 'PARAM' && !isKeptSetting(frame.content.key)
  if (capture && !isPrivate && type !== 'AUDIO') return { frame: { type, content } as Frame }
  const { reason, ...rest } = content as { reason?: unknown; error?: object }
  const hasCode = type === 'STEP' || type === 'END' || (type === 'RESET' && REASONS.has(reason))
  const { withheld, ...facts } = outlineOf(hasCode ? rest : content)
  const outline = { ...facts, ...(hasCode && { reason }), ...(rest.error && { error: outlineOf(rest.error) }) }
  return { frame: { type, content: outline } as Frame, withheld }
}

/** Whether it is a sub-agent's event that has its frame. */
export function carriesFrame(frame: Frame): frame is SubAgentEvent {
  return isSubAgentEvent(frame) && isFrame(frame.content.data?.frame) && Array.isArray(frame.content.data.path)
}

export function endsReply(frame: Frame): boolean {
  return frame.type === 'STEP' || frame.type === 'RESET' || isTerminal(frame)
}

/**
 * Takes each frame, and gives a digest of a call, a result, or the reply that the frame ends.
 * The key is never stored, so no guess can be tried.
 */
export function createDigester(key: Buffer): (frame: Frame) => string | undefined {
  const digestOf = (value: unknown): string =>
    createHmac('sha256', key).update(JSON.stringify(value)).digest('hex').slice(0, 16)
  const ofSubAgents = new Map<string, ReturnType<typeof createDigester>>()
  let reply = { text: '', reasoning: '', calls: '' }

  return (frame) => {
    if (carriesFrame(frame)) {
      const path = frame.content.data.path.join()
      if (!ofSubAgents.has(path)) ofSubAgents.set(path, createDigester(key))
      return ofSubAgents.get(path)!(frame.content.data.frame)
    }
    if (isToolResult(frame)) {
      const { id, name, output, isError = false } = frame.content
      return digestOf([id, name, { output, isError }])
    }
    if (isToolCall(frame)) {
      const { id, name, input, malformed } = frame.content
      const digest = digestOf([id, name, { input, malformed }])
      reply.calls += digest
      return digest
    }
    if (isText(frame)) reply.text += frame.content.text
    else if (frame.type === 'REASONING') reply.reasoning += frame.content.text
    if (!endsReply(frame) || Object.values(reply).every((words) => words === '')) return undefined
    const digest = digestOf(reply)
    reply = { text: '', reasoning: '', calls: '' }
    return digest
  }
}

/** Each list is the frames of one span, or of one side of a rewrite. */
export function fillOutlines(lists: Sighting[][]): void {
  const isWhole = ({ withheld }: Sighting): boolean => withheld === undefined
  const fill = (outline: Sighting, frame: Frame): unknown => Object.assign(outline, { frame, withheld: undefined })
  const keyOf = ({ id, frame, digest }: Sighting): unknown => (frame.type === 'TOOL' && digest) || id
  const sightings = lists.flat()
  const frames = new Map(sightings.filter(isWhole).map((each) => [keyOf(each), each.frame]))
  for (const each of sightings) if (!isWhole(each) && frames.has(keyOf(each))) fill(each, frames.get(keyOf(each))!)

  // A stage may have copied the text, or split it anew.
  const replies = lists.flatMap((list) => [...textOfReplies(list)])
  const texts = new Map(replies.filter(([, pieces]) => pieces.every(isWhole)))
  for (const [digest, pieces] of replies) {
    const words = pieces.every(isWhole) ? undefined : texts.get(digest)?.map(bodyOf).join('')
    if (words === undefined) continue
    let offset = 0
    for (const each of pieces) fill(each, text(words.slice(offset, (offset += each.withheld ?? bodyOf(each).length))))
  }
}

function* textOfReplies(sightings: Sighting[]): Generator<[string, Sighting[]]> {
  let pieces: Sighting[] = []
  for (const each of sightings) {
    if (isText(each.frame)) pieces.push(each)
    if (!endsReply(each.frame)) continue
    if (each.digest !== undefined) yield [each.digest, pieces]
    pieces = []
  }
}
