/** JSON on its way to and from a script. Nothing here changes a value without saying so. */
import { describeError } from '../../frames/errors.ts'
import { toJsonText } from '../../frames/json-value.ts'

/** Strings, numbers and punctuation, in text that is known to be JSON. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[^\s",:[\]{}]+|\S/g

export function toJsonLine(input: unknown): string {
  try {
    return `${toJsonText(input) ?? 'null'}\n`
  } catch (cause) {
    throw new TypeError(`The script's input cannot be sent: ${describeError(cause)}`, { cause })
  }
}

export type Parsed = { value: unknown; problem?: undefined } | { value?: undefined; problem: string }

/** The value of JSON text, unless that would lose digits or the first of two equal keys. */
export function parseWhole(text: string): Parsed {
  try {
    const value: unknown = JSON.parse(text)
    const tokens = tokensOf(text)
    const rounded = tokens.find((token) => /^-?\d/.test(token) && !isExact(token))
    if (rounded) return { problem: `the number ${rounded.slice(0, 40)} would lose digits` }
    return tokensOf(JSON.stringify(value)).length === tokens.length ? { value } : { problem: 'a key stands twice' }
  } catch {
    return { problem: 'it is not JSON' }
  }
}

/** Whether writing `value` gives `text` again, but for spaces between tokens and the escapes in strings. */
export function isSpelledAs(value: unknown, text: string): boolean {
  const plain = tokensOf(text).map((token) => (token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : token))
  return plain.join('') === JSON.stringify(value)
}

function tokensOf(json: string): string[] {
  return json.match(TOKEN) ?? []
}

function isExact(token: string): boolean {
  const value = Number(token)
  if (!Number.isFinite(value) || (/^-?\d+$/.test(token) && !Number.isSafeInteger(value))) return false
  return significantDigits(token) === significantDigits(String(value))
}

function significantDigits(number: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(number.split(/e/i)[0]!.replace('.', ''))?.[0] ?? ''
}
