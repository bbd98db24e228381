/** Numbers and values in the words that the timeline and the page use. */
import type { Usage } from '../frames/usage.ts'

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

export function gap(withheld: number): string {
  return withheld > 0 ? `‹${count(withheld, 'character')}, not kept›` : ''
}

export function joinFacts(...facts: (string | false | undefined)[]): string {
  return facts.filter(Boolean).join(' · ')
}
