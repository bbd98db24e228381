/** A request body as JSON, in which each message is translated and written once, however often it is sent. */
import type { Message } from '../frames/messages.ts'
import { stringifyVerbatim } from './digits.ts'
import type { Fields } from './provider.ts'

/** The field that holds the conversation, in each protocol. */
const LISTS = new Set(['messages', 'input', 'contents'])

const texts = new WeakMap<object, string>()

/**
 * Remembers the translation of each repaired message, which must then not be changed.
 * `flags` stands for all else that it depends on.
 */
export function createTranslations<Wire>(): (message: Message, flags: unknown, translate: () => Wire) => Wire {
  const known = new WeakMap<Message, { flags: unknown; wire: Wire }>()
  return (message, flags, translate) => {
    let entry = known.get(message)
    if (!entry || entry.flags !== flags) known.set(message, (entry = { flags, wire: translate() }))
    return entry.wire
  }
}

export function encodeBody(body: Fields): string {
  const fields = Object.entries(body).flatMap(([name, value]) => {
    const isList = LISTS.has(name) && Array.isArray(value)
    const json = isList ? `[${value.map(encodeItem).join()}]` : (JSON.stringify(value) as string | undefined)
    return json === undefined ? [] : `${JSON.stringify(name)}:${json}`
  })
  // Unlike `join`, this copies no text.
  return `{${fields.reduce((all, field) => `${all},${field}`)}}`
}

function encodeItem(item: unknown): string {
  if (typeof item !== 'object' || item === null) return JSON.stringify(item ?? null)
  let text = texts.get(item)
  if (text === undefined) texts.set(item, (text = stringifyVerbatim(item)))
  return text
}

/** A copy for code that may edit a body in place. Texts are shared, so it costs little. */
export function copyOf<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(copyOf) as Value
  if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== Object.prototype) return value
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, copyOf(each)])) as Value
}
