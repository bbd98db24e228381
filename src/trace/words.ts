/** Frames as text. */
import { continues, isPiece } from '../frames/pieces.ts'
import { asText, gap } from './format.ts'
import type { Sighting } from './trace-file.ts'

export function hasWords(each: Sighting): boolean {
  return labelOf(each) !== undefined && (!isPiece(each.frame) || Boolean(each.withheld ?? bodyOf(each)))
}

/** Text, reasoning, calls, results and messages as one text. It is the same wherever the pieces were split. */
export function wordsOf(sightings: Sighting[]): string {
  const parts: { first: Sighting; words: string; withheld: number }[] = []
  for (const each of sightings.filter(hasWords)) {
    const words = each.withheld === undefined ? bodyOf(each) : ''
    const last = parts.at(-1)
    const isMore = last && isPiece(last.first.frame) && continues(last.first.frame, each.frame)
    const part = isMore ? last : { first: each, words: '', withheld: 0 }
    if (!isMore) parts.push(part)
    part.words += (words && gap(part.withheld)) + words
    part.withheld = (words ? 0 : part.withheld) + (each.withheld ?? 0)
  }
  return parts.map(({ first, words, withheld }) => labelOf(first) + words + gap(withheld)).join('\n')
}

function labelOf({ frame: { type, content } }: Sighting): string | undefined {
  if (type === 'TEXT') return ''
  if (type === 'REASONING') return '(reasoning) '
  if (type === 'MESSAGE') return `(${asText(content.role)}) `
  if (type !== 'TOOL' || content.phase === 'input') return undefined
  return `${content.phase === 'call' ? '→' : '←'} ${asText(content.name)} `
}

export function bodyOf({ frame }: Pick<Sighting, 'frame'>, indent?: number): string {
  const { text, malformed, input, output, content } = frame.content as Record<string, unknown>
  return asText(text ?? malformed ?? input ?? output ?? content, indent)
}
