/** Frames and numbers in the words that the timeline and the page use. */
import type { Usage } from '../frames/usage.ts'
import { continues, isPiece } from '../frames/pieces.ts'
import type { Sighting } from './trace-file.ts'

export function duration(ms: number): string {
  return ms < 999.5 ? `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)} ms` : `${(ms / 1000).toFixed(2)} s`
}

export function count(amount: number, noun?: string): string {
  const digits = Number(amount).toLocaleString('en-US')
  return noun ? `${digits} ${noun}${amount === 1 ? '' : 's'}` : digits
}

export function tokens({ inputTokens, outputTokens, cacheReadTokens }: Usage): string {
  const cached = cacheReadTokens ? ` (${count(cacheReadTokens)} cached)` : ''
  return `${count(inputTokens)} in${cached}, ${count(outputTokens)} out`
}

export function clip(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most)}…` : text
}

export function asText(value: unknown, indent?: number): string {
  return typeof value === 'string' ? value : (JSON.stringify(value, null, indent) ?? '')
}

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

function gap(withheld: number): string {
  return withheld > 0 ? `‹${count(withheld, 'character')}, not kept›` : ''
}

function labelOf({ frame: { type, content } }: Sighting): string | undefined {
  if (type === 'TEXT') return ''
  if (type === 'REASONING') return '(reasoning) '
  if (type === 'MESSAGE') return `(${asText(content.role)}) `
  if (type !== 'TOOL' || content.phase === 'input') return undefined
  return `${content.phase === 'call' ? '→' : '←'} ${asText(content.name)} `
}

export function bodyOf({ frame }: Sighting): string {
  const { text, input, output, content } = frame.content as Record<string, unknown>
  return asText(text ?? input ?? output ?? content)
}
