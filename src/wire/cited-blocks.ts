/** In Anthropic's Messages a citation belongs to a whole block, so text is cut where cited words begin and end. */
import type { Citation } from '../frames/extras.ts'

interface Cut {
  text: string
  /** A block that has these citations begins with this text. */
  opens?: Citation[]
  /** A cited block ends with it. */
  closes?: boolean
}

export interface CitedBlocks {
  /** Takes the citations of text that is still to come. One that overlaps another gets no block. */
  expect(sources: Citation[]): void
  has(source: Citation): boolean
  /** Cuts the next piece of the text. */
  split(piece: string): Cut[]
}

export function citedBlocks(): CitedBlocks {
  const spans: { start: number; end: number; sources: Citation[] }[] = []
  const placed = new Set<Citation>()
  let position = 0
  let next = 0

  function expect(sources: Citation[]): void {
    for (const source of sources.filter(({ text }) => text).sort((a, b) => a.start! - b.start!)) {
      const { start = 0, end = 0 } = source
      const last = spans.at(-1)
      if (last?.start === start && last.end === end) last.sources.push(source)
      else if (start >= (last?.end ?? position) && end > start) spans.push({ start, end, sources: [source] })
      else continue
      placed.add(source)
    }
  }

  function split(piece: string): Cut[] {
    const cuts: Cut[] = []
    let rest = piece
    do {
      const { start = Infinity, end = Infinity, sources } = spans[next] ?? {}
      const text = rest.slice(0, (position < start ? start : end) - position)
      const opens = position === start && text !== '' ? sources : undefined
      const closes = (position += text.length) === end
      if (closes) next++
      cuts.push({ text, opens, closes })
      rest = rest.slice(text.length)
    } while (rest !== '')
    return cuts
  }

  return { expect, has: (source) => placed.has(source), split }
}
