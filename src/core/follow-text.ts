/** Keeps what refers to a reply's text true behind a stage that changes the text. */
import { isEvent } from '../frames/events.ts'
import { citation, type Citation } from '../frames/extras.ts'
import { endsOutput } from '../frames/guards.ts'
import { tokensOf } from '../frames/logprobs.ts'
import { createTranscript, type Transcript } from '../frames/transcript.ts'
import type { Frame } from '../frames/types.ts'
import { moveCitations } from './move-citations.ts'

export interface TextFollower {
  /** Sees each frame that enters the stage. */
  read(frame: Frame): void
  /** Sees each frame that is to leave it, and gives those that leave in its place, or nothing if it leaves as it is. */
  write(frame: Frame): Frame[] | undefined
  /** What is still held when the output ends with no terminal. */
  end(): Frame[]
}

/**
 * A citation whose words are not where they were waits for the end of its reply, and is then moved to them.
 * Log probabilities spell out the old text, so a reply that has changed loses them.
 * With no `read`, as at the edge of a run, a citation needs its exact words, and tokens must spell the text.
 */
export function followText(change?: (text: string) => string): TextFollower {
  let before = createTranscript()
  let after = createTranscript()
  let hasEnded = false
  let hasRead = false
  let held: Map<Transcript, Citation[]> | undefined

  function release(): Frame[] {
    if (!held) return []
    const moved = [...held].flatMap(([old, sources]) => moveCitations(sources, old.text(), after.text(), change))
    held = undefined
    return moved.map(citation)
  }

  function finish(frame: Frame): Frame[] | undefined {
    if (frame.type === 'RESET') held = undefined
    const frames = release()
    let last = frame
    if (frame.type === 'STEP' && frame.content?.logprobs) {
      const { logprobs: given, ...content } = frame.content
      const mayBeSame = after.length === after.text().length && (!hasRead || before.text() === after.text())
      const logprobs = mayBeSame ? tokensOf(given, after.text()) : undefined
      if (logprobs !== given) last = { type: 'STEP', content: { ...content, ...(logprobs && { logprobs }) } }
    }
    if (after.length > 0) after = createTranscript()
    return frames.length > 0 || last !== frame ? [...frames, last] : undefined
  }

  return {
    read(frame) {
      hasRead = true
      if (frame.type !== 'TEXT') return void (hasEnded ||= endsOutput(frame))
      if (hasEnded) before = createTranscript()
      hasEnded = false
      before.add(frame.content.text)
    },
    write(frame) {
      if (frame.type === 'TEXT') after.add(frame.content.text)
      if (!isEvent(frame, 'reply.citation')) return endsOutput(frame) ? finish(frame) : undefined
      const { text, start, end } = frame.content.data ?? {}
      if (!held && (text === undefined || after.text().slice(start, end) === text)) return undefined
      held ??= new Map()
      held.set(before, held.get(before) ?? [])
      held.get(before)!.push(frame.content.data)
      return []
    },
    end: release,
  }
}
