/** JSON text to values, without the silent rounding of `JSON.parse`. */
import type { ToolCall } from './messages.ts'

/** The start of a string, or a whole number literal that is long or has an exponent. */
const QUOTE_OR_NUMBER = /"|(?<![\d.eE+-])-?(?=[\d.]{16}|[\d.]+[eE])\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g
/** A number with fewer digits and a shorter exponent is always safe, so most text needs no scan. */
const LONG_NUMBER = /\d[\d.]{15}|\d[eE][+-]?\d{3}/

const significantDigits = (literal: string): string => literal.replace(/[eE].*|\D/g, '').replace(/^0+|(?<!0)0+$/g, '')

/**
 * Whether a number literal keeps its meaning as a JavaScript number. A long fraction may round, as in any language.
 * A large whole number may not, since it is likely to be an id.
 */
export function isExactNumber(literal: string): boolean {
  const value = Math.abs(Number(literal))
  if (value > 0 && value <= Number.MAX_SAFE_INTEGER) return true
  return value !== Infinity && significantDigits(String(value)) === significantDigits(literal)
}

/** Like `JSON.parse`, but a number that would change becomes a string of its digits, and is listed in `inexact`. */
export function parseExact(json: string): { value: unknown; inexact: string[] } {
  const value: unknown = JSON.parse(json)
  const inexact: string[] = []
  let quoted = ''
  let copied = 0
  for (const { 0: literal, index } of longNumbersIn(json)) {
    if (isExactNumber(literal)) continue
    inexact.push(literal)
    quoted += `${json.slice(copied, index)}"${literal}"`
    copied = index + literal.length
  }
  return { value: inexact.length > 0 ? JSON.parse(quoted + json.slice(copied)) : value, inexact }
}

/** Strings are stepped over by hand, since a pattern for one runs out of stack at a few million escapes. */
function* longNumbersIn(json: string): Generator<RegExpExecArray> {
  if (!LONG_NUMBER.test(json)) return
  const tokens = new RegExp(QUOTE_OR_NUMBER)
  for (let found; (found = tokens.exec(json));) {
    if (found[0] === '"') tokens.lastIndex = endOfString(json, found.index)
    else yield found
  }
}

function endOfString(json: string, start: number): number {
  for (let at = start; (at = json.indexOf('"', at + 1)) >= 0;) {
    let backslashes = 0
    while (json[at - 1 - backslashes] === '\\') backslashes++
    if (backslashes % 2 === 0) return at + 1
  }
  return json.length
}

/**
 * A whole number that looks as if `JSON.parse` has rounded it: too long to be safe, and with all the digits that
 * JavaScript keeps. One number with more digits shows that the text was not rounded, and then there is none.
 */
export function roundedNumberIn(json: string): string | undefined {
  const long = Array.from(longNumbersIn(json), ([literal]) => literal).filter(
    (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(+token),
  )
  return long.every(isExactNumber) ? long.find((each) => significantDigits(each).length >= 14) : undefined
}

/** A call's arguments from the text that a model wrote. Text that cannot be read as it stands is kept in `malformed`. */
export function parseArguments(json: string): Pick<ToolCall, 'input' | 'malformed'> {
  try {
    const { value, inexact } = parseExact(json.trim() || 'null')
    return { input: value ?? {}, ...(inexact.length > 0 && { malformed: json }) }
  } catch {
    return { input: {}, malformed: json }
  }
}
