/** From what a model wrote to the JSON values that it may have meant. */
import { parseJson } from './parse.ts'

/** The start of an object or array. It does not match a bracket in prose, such as `[see below]`. */
const OPENING = /\{\s*(?:["'“}]|\/[/*]|[\w$]+\s*:)|\[\s*(?:[-\d"'“[\]{]|true|false|null)/g
const FENCED = /^[ \t]*```[\w-]*[ \t]*\r?\n(.*?)^[ \t]*```/gms
const MAX_CANDIDATES = 10
/** The cost of repair grows with the square of the length, so longer text must be JSON already. */
const MAX_REPAIR_LENGTH = 64 * 1024

/**
 * The JSON values in a model's reply, the likeliest first. It looks in fences and prose, and repairs quotes, commas and
 * comments. JSON that stops short is never completed, and gives none. A number that JavaScript would round is given as
 * a string of its digits.
 */
export async function salvageJson(reply: string): Promise<unknown[]> {
  const whole = parseJson(reply.trim())
  if (whole !== undefined) return [whole]

  const text = reply.replace(/^\s*<think>.*?<\/think>/s, '')
  const spans = findSpans(text)
  if (!spans) return []
  const fenced = [...text.matchAll(FENCED)].slice(-MAX_CANDIDATES).map(([, body]) => body!.trim())
  const values = spans.length > 0 ? await Promise.all(likeliest(spans, fenced).map(repair)) : fenced.map(parseJson)
  return values.filter((value) => value !== undefined)
}

/** Of several objects, the last is the model's conclusion. Of several arrays, the short ones may be citations. */
function likeliest(spans: string[], fenced: string[]): string[] {
  const inFences = spans.filter((span) => fenced.includes(span))
  const peers = inFences.length > 0 ? inFences : spans
  const longest = peers.reduce((best, span) => (span.length >= best.length ? span : best))
  if (longest.startsWith('[')) return [longest]
  return peers
    .filter((span) => span.startsWith('{'))
    .slice(-MAX_CANDIDATES)
    .reverse()
}

async function repair(span: string): Promise<unknown> {
  const parsed = parseJson(span)
  if (parsed !== undefined || span.length > MAX_REPAIR_LENGTH) return parsed
  const { jsonrepair } = await import('jsonrepair')
  try {
    const repaired = jsonrepair(span)
    // jsonrepair fills a missing value with null, and drops an ellipsis that stands for items left out.
    const isInvented = count(repaired, /null/g) > count(span, /null|None|undefined/g)
    const isAbridged = count(repaired, /\.\.\./g) < count(span, /\.\.\./g)
    return isInvented || isAbridged ? undefined : parseJson(repaired)
  } catch {
    return undefined
  }
}

function count(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0
}

/** The outermost objects and arrays, or nothing if one is never closed. */
function findSpans(text: string): string[] | undefined {
  const spans: string[] = []
  const opening = new RegExp(OPENING)
  for (let match; (match = opening.exec(text));) {
    const end = findEnd(text, match.index)
    if (end === undefined) return undefined
    spans.push(text.slice(match.index, end))
    opening.lastIndex = end
  }
  return spans
}

const CLOSING_QUOTE: Record<string, string> = { '"': '"', "'": "'", '“': '”' }

function findEnd(text: string, start: number): number | undefined {
  let depth = 0
  let quote: string | undefined
  let previous = ''
  for (let at = start; at < text.length; at++) {
    const char = text[at]!
    if (quote) {
      if (char === '\\') at++
      else if (char === quote) quote = undefined
    } else if (char === '{' || char === '[') depth++
    else if ((char === '}' || char === ']') && --depth === 0) return at + 1
    // Elsewhere an apostrophe is part of a word, as in a comment.
    else if (char !== "'" || '{[,:'.includes(previous)) quote = CLOSING_QUOTE[char]
    if (char > ' ') previous = char
  }
  return undefined
}
