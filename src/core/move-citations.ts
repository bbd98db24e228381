/** Finds where a citation's words are once the text has changed. */
import { diffArrays } from 'diff/lib/diff/array.js'
import { anchor, withoutWords, type Citation } from '../frames/extras.ts'

/** A word, or one character of anything else. Chinese and Japanese have no spaces, so they go by character. */
const TOKEN = /(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{N}])+|\S/gu
/** A comparison costs the square of the changes. */
const MAX_CHANGES = 1000
/** With less of its tokens left, a passage counts as replaced. */
const MIN_SURVIVING = 1 / 3

interface Span {
  start: number
  end: number
}

/** A token that stayed, or all that changed between two such tokens. One side of a change may be empty. */
interface Stretch {
  from: Span[]
  to: Span[]
  isSame: boolean
}

/**
 * Citations of `before` as citations of `after`. The words of each are cut from `after`, so nothing that was taken out
 * of the text lives on in them. `change` is what was done to the text, where that is known.
 */
export function moveCitations(
  sources: readonly Citation[],
  before: string,
  after: string,
  change: (text: string) => string = (same) => same,
): Citation[] {
  let stretches: Stretch[] | undefined
  return sources.map((given) => {
    const { text, start, end } = anchor(given, before)
    if (text === undefined) return anchor(given, after)
    const expected = change(text)
    const exact = anchor({ ...given, text: expected }, after)
    if (exact.text !== undefined && after.indexOf(expected) === after.lastIndexOf(expected)) return exact
    const span = follow((stretches ??= compare(before, after)), { start: start!, end: end! })
    if (!span) return exact
    const words = after.slice(span.start, span.end)
    return anchor({ ...withoutWords(given), text: exact.text ?? words, start: span.start }, after)
  })
}

function compare(before: string, after: string): Stretch[] {
  const [old, now] = [before, after].map((text) => [...text.matchAll(TOKEN)]) as [RegExpExecArray[], RegExpExecArray[]]
  const words = (tokens: RegExpExecArray[]): string[] => tokens.map(([word]) => word.toLowerCase())
  const place = ({ index, 0: word }: RegExpExecArray): Span => ({ start: index, end: index + word.length })
  const stretches: Stretch[] = []
  let oldAt = 0
  let nowAt = 0
  for (const { added, removed, count } of diffArrays(words(old), words(now), { maxEditLength: MAX_CHANGES }) ?? []) {
    const from = added ? [] : old.slice(oldAt, (oldAt += count)).map(place)
    const to = removed ? [] : now.slice(nowAt, (nowAt += count)).map(place)
    const last = stretches.at(-1)
    if (!added && !removed) from.forEach((token, at) => stretches.push({ from: [token], to: [to[at]!], isSame: true }))
    else if (last?.isSame === false) Object.assign(last, added ? { to } : { from })
    else stretches.push({ from, to, isSame: false })
  }
  return stretches
}

/** A change that reaches beyond the span is left out of it. */
function follow(stretches: Stretch[], { start, end }: Span): Span | undefined {
  const isInside = (token: Span): boolean => token.start >= start && token.end <= end
  const inside = stretches.filter(({ from }) => from.length > 0 && from.every(isInside))
  const total = stretches.reduce((sum, { from }) => sum + from.filter(isInside).length, 0)
  const surviving = inside.filter(({ isSame }) => isSame).length
  if (surviving === 0 || surviving < total * MIN_SURVIVING) return undefined
  const tokens = inside.flatMap(({ to }) => to)
  return { start: tokens[0]!.start, end: tokens.at(-1)!.end }
}
