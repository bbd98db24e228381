/**
 * A tap inside an agent may see words that a later stage removes. So it writes outlines: frames without their words.
 * When the trace is read, an outline gets its words back from a later tap that saw them unchanged.
 */
import { createHmac } from 'node:crypto'
import { text } from '../frames/factories.ts'
import { isText, isToolCall } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { isKeptSetting } from '../frames/params.ts'
import type { Sighting, Span } from './trace-file.ts'
import { bodyOf } from './words.ts'

/** The fields of a frame that hold nobody's words. */
const FACTS = new Set(
  'phase id name isError role key model provider usage source kind status attempt delayMs mediaType'.split(' '),
)

/** A frame as the file holds it: whole, or with `capture` off as its outline. Sound is never kept. */
export function keptFrame(frame: Frame, capture: boolean): Pick<Sighting, 'frame' | 'withheld'> {
  const { type, content } = frame
  const isPrivate = type === 'AUDIO' || (frame.type === 'PARAM' && !isKeptSetting(frame.content.key))
  if (capture && !isPrivate) return { frame: { type, content } as Frame }
  const isFact = ([key]: [string, unknown]): boolean =>
    FACTS.has(key) || (key === 'reason' && /^(STEP|END)$/.test(type))
  const fields = Object.entries(content)
  const sizes = fields
    .filter((field) => !isFact(field))
    .map(([, value]) => (typeof value === 'string' ? value : (JSON.stringify(value) ?? '')).length)
  const outline = { type, content: Object.fromEntries(fields.filter(isFact)) } as Frame
  return { frame: outline, ...(sizes.length > 0 && { withheld: sizes.reduce((sum, size) => sum + size) }) }
}

/** Takes each frame, and at a STEP gives a digest of the reply. The key is never stored, so no guess can be tried. */
export function createDigester(key: Buffer): (frame: Frame) => string | undefined {
  let reply = { text: '', reasoning: '', calls: '' }
  return (frame) => {
    if (isText(frame)) reply.text += frame.content.text
    else if (frame.type === 'REASONING') reply.reasoning += frame.content.text
    else if (isToolCall(frame)) reply.calls += JSON.stringify(frame.content)
    if (frame.type !== 'STEP' && frame.type !== 'RESET') return undefined
    const digest = createHmac('sha256', key).update(JSON.stringify(reply)).digest('hex').slice(0, 16)
    reply = { text: '', reasoning: '', calls: '' }
    return frame.type === 'STEP' ? digest : undefined
  }
}

/** Names a reply by its STEP and its words. */
export function replyKey({ id, digest }: Sighting): string | undefined {
  return digest === undefined ? undefined : `${id} ${digest}`
}

export function fillOutlines(spans: Span[]): void {
  const isWhole = ({ withheld }: Sighting): boolean => withheld === undefined
  const fill = (outline: Sighting, frame: Frame): unknown => Object.assign(outline, { frame, withheld: undefined })
  const sightings = spans.flatMap(({ frames }) => frames)
  const frames = new Map(sightings.filter(isWhole).map(({ id, frame }) => [id, frame]))
  for (const each of sightings) if (!isWhole(each) && frames.has(each.id)) fill(each, frames.get(each.id)!)

  // A stage may have copied the text, or split it anew.
  const replies = spans.flatMap((span) => [...textOfReplies(span)])
  const texts = new Map(replies.filter(([, pieces]) => pieces.every(isWhole)))
  for (const [key, pieces] of replies) {
    const words = texts.get(key)?.map(bodyOf).join('')
    if (words === undefined || pieces.every(isWhole)) continue
    let offset = 0
    for (const each of pieces) fill(each, text(words.slice(offset, (offset += each.withheld ?? bodyOf(each).length))))
  }
}

function* textOfReplies({ frames }: Span): Generator<[string, Sighting[]]> {
  let pieces: Sighting[] = []
  for (const each of frames) {
    const key = replyKey(each)
    if (isText(each.frame)) pieces.push(each)
    if (key !== undefined) yield [key, pieces]
    if (key !== undefined || each.frame.type === 'RESET') pieces = []
  }
}
