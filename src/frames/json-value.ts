/** From any value to JSON, without the silent losses of `JSON.stringify`. */

/**
 * JSON text that keeps a value's meaning. NaN and Infinity become strings, a Map an object or a list of
 * pairs, a Set or a typed array a list, and an Error its name and message. It throws a TypeError for what has no
 * such form, such as a bigint, a promise, a stream or a cycle.
 */
export function toJsonText(value: unknown): string | undefined {
  if (typeof value === 'function') throw new TypeError('it is a function')
  return JSON.stringify(value, replace)
}

function replace(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (typeof value === 'number') return Number.isFinite(value) ? value : String(value)
  if (typeof value === 'bigint' || typeof value === 'symbol') return refuse(key, typeof value)
  // A method is no part of an object's data, but in a list it would become null.
  if (typeof value === 'function' && Array.isArray(this)) return refuse(key, 'function')
  if (value === null && this[key] instanceof Date) return 'Invalid Date'
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value

  // The tag, unlike `instanceof`, also knows values from another realm.
  const kind = Object.prototype.toString.call(value).slice(8, -1)
  if (kind === 'Object') return Symbol.asyncIterator in value ? refuse(key, 'stream') : ofInstance(value, key)
  if (kind === 'Map') return ofMap(value as Map<unknown, unknown>)
  if (kind === 'Error' || value instanceof Error) return ofError(value as Error)
  if (kind === 'RegExp') return String(value as RegExp)
  if (['Number', 'String', 'Boolean', 'BigInt'].includes(kind)) return replace.call(this, key, value.valueOf())
  if (Symbol.iterator in value && !('next' in value)) return [...(value as Iterable<unknown>)]
  return Object.keys(value).length > 0 && kind !== 'Promise' ? value : refuse(key, kind)
}

/** An instance whose state is all private would become `{}`. */
function ofInstance(value: object, key: string): unknown {
  const prototype = Object.getPrototypeOf(value) as object | null
  const isPlain = prototype === null || Object.getPrototypeOf(prototype) === null
  if (isPlain || Object.keys(value).length > 0) return value
  return Symbol.iterator in value ? [...(value as Iterable<unknown>)] : refuse(key, value.constructor.name)
}

function ofMap(map: Map<unknown, unknown>): unknown {
  return [...map.keys()].every((key) => typeof key === 'string') ? Object.fromEntries(map) : [...map]
}

function ofError(error: Error): object {
  return { ...(error as object), name: error.name, message: error.message }
}

function refuse(key: string, kind: string): never {
  throw new TypeError(`${key === '' ? 'it' : `"${key}"`} is a ${kind}, which JSON cannot hold`)
}

/** A replacer for `JSON.stringify`, so that equal values have the same text. */
export function sortKeys(_: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
}
