/** JSON text to values, without the silent rounding of `JSON.parse`. */
import type { ToolCall } from './messages.ts'

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g
/** A number with fewer digits and a shorter exponent is always safe, so most text needs no scan. */
const LONG_NUMBER = /\d[\d.]{15}|\d[eE][+-]?\d{3}/

const significantDigits = (literal: string): string => literal.replace(/[eE].*|\D/g, '').replace(/^0+|0+$/g, '')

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
  if (!LONG_NUMBER.test(json)) return { value, inexact }
  const quoted = json.replace(STRING_OR_NUMBER, (token) => {
    if (token.startsWith('"') || isExactNumber(token)) return token
    inexact.push(token)
    return `"${token}"`
  })
  return { value: inexact.length > 0 ? JSON.parse(quoted) : value, inexact }
}

/**
 * A whole number that looks as if `JSON.parse` has rounded it: too long to be safe, and with all the digits that
 * JavaScript keeps. One number with more digits shows that the text was not rounded, and then there is none.
 */
export function roundedNumberIn(json: string): string | undefined {
  if (!LONG_NUMBER.test(json)) return undefined
  const long = json.match(STRING_OR_NUMBER)?.filter((token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(+token))
  return long?.every(isExactNumber) ? long.find((each) => significantDigits(each).length >= 14) : undefined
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
