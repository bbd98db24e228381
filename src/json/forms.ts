/** The other ways in which a model writes the same fact. */
import { isExactNumber } from '../frames/json.ts'
import { isObject, parseJson } from './parse.ts'

const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/

/** Whether a value is the digits of a number that JavaScript would round. */
export function isInexactNumber(value: unknown): boolean {
  return typeof value === 'string' && NUMBER.test(value.trim()) && !isExactNumber(value.trim())
}

/** What a string holds as JSON, however often it was encoded. It is never a string. */
function decode(text: string): unknown {
  if (isInexactNumber(text)) return undefined
  const trimmed = text.trim()
  const value = parseJson(/^(?:true|false)$/i.test(trimmed) ? trimmed.toLowerCase() : trimmed)
  return typeof value === 'string' ? decode(value) : value
}

export function soleEntry(value: unknown): [string, unknown] | undefined {
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : []
  return entries.length === 1 ? entries[0] : undefined
}

/** Lists the forms of a value in the field `name`, the likeliest first. A form is made once, so it keeps its identity. */
export function createForms(isLoose: boolean): (value: unknown, name: string) => unknown[] {
  const known = new Map<unknown, unknown[]>()

  function rewritten(value: unknown): unknown[] {
    if (!known.has(value)) {
      const decoded = typeof value === 'string' ? decode(value) : undefined
      known.set(value, [...(decoded === undefined ? [] : [decoded]), ...(isLoose ? looseForms(value, decoded) : [])])
    }
    return known.get(value)!
  }

  return (value, name) => {
    const [key, inner] = (isLoose && soleEntry(value)) || []
    // Another key, as in { cents: 500 }, says something about its value.
    const isWrapper =
      key !== undefined && (Array.isArray(value) || Array.isArray(inner) || [name, 'value'].includes(key))
    if (!isWrapper) return rewritten(value)
    return [inner, ...(typeof inner === 'object' ? [] : rewritten(inner)), ...rewritten(value)]
  }
}

/** A whole number as text, and one item as a list. */
function looseForms(value: unknown, decoded: unknown): unknown[] {
  if (value === null || Array.isArray(value)) return []
  if (typeof value !== 'string') return Number.isSafeInteger(value) ? [JSON.stringify(value), [value]] : [[value]]
  if (/^\s*[^\s[{]/.test(value)) return [[value]]
  return isObject(decoded) ? [[decoded]] : []
}
