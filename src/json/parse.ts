import { parseExact } from '../frames/json.ts'

export type JsonObject = Record<string, unknown>

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/**
 * The value of JSON text, or undefined. A string may hold raw line breaks and tabs, which have only one meaning.
 * A number that would be rounded becomes a string of its digits.
 */
export function parseJson(text: string): unknown {
  try {
    return parseExact(escapeControls(text)).value
  } catch {
    return undefined
  }
}

function escapeControls(text: string): string {
  let isInString = false
  return text.replace(/\\.|"|[^ -\uffff]/gs, (token) => {
    if (token === '"') isInString = !isInString
    return isInString && token < ' ' ? JSON.stringify(token).slice(1, -1) : token
  })
}
