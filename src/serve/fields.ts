/** Readers of a client's JSON. Each gives the value with its type, or refuses and names the field. */
import { parseExact } from '../frames/json.ts'
import { refuse } from './errors.ts'

const MAX_DEPTH = 200

export type Fields = Record<string, unknown>
export type Reader<Value> = (value: unknown, path: string) => Value

export function invalid(path: string, problem: string): never {
  return refuse(400, 'invalid_request', `${path} ${problem}.`, { param: path })
}

export function object(value: unknown, path: string): Fields {
  const isObject = typeof value === 'object' && value !== null && !Array.isArray(value)
  return isObject ? (value as Fields) : invalid(path, 'must be an object')
}

export function string(value: unknown, path: string): string {
  return typeof value === 'string' ? value : invalid(path, 'must be a string')
}

export function name(value: unknown, path: string): string {
  return string(value, path) || invalid(path, 'must not be empty')
}

export function boolean(value: unknown, path: string): boolean {
  return typeof value === 'boolean' ? value : invalid(path, 'must be true or false')
}

export function count(value: unknown, path: string): number {
  return Number.isSafeInteger(value) && Number(value) > 0
    ? Number(value)
    : invalid(path, 'must be a whole number above 0')
}

export function oneOf<const Choice>(value: unknown, path: string, choices: readonly Choice[]): Choice {
  return choices.includes(value as Choice) ? (value as Choice) : invalid(path, `must be one of: ${choices.join(', ')}`)
}

export function list<Item>(value: unknown, path: string, read: Reader<Item>): Item[] {
  return Array.isArray(value)
    ? value.map((item, at) => read(item, `${path}[${at}]`))
    : invalid(path, 'must be an array')
}

/** Clients send `null` for a field that they leave out. */
export function optional<Value>(value: unknown, path: string, read: Reader<Value>): Value | undefined {
  return value === undefined || value === null ? undefined : read(value, path)
}

/** In `messages`, a number that JavaScript would round becomes a string of its digits. A schema's bounds stay numbers. */
export function parseObject(json: string, what: string): Fields {
  let value: unknown
  try {
    const exact = parseExact(json)
    const { messages } = Object(exact.value) as Fields
    value = exact.inexact.length > 0 ? JSON.parse(json) : exact.value
    if (messages !== undefined) (value as Fields).messages = messages
  } catch {
    refuse(400, 'invalid_request', `${what} is not valid JSON.`)
  }
  return object(shallow(value, what), what)
}

/** JSON.parse takes any depth, but whatever walks the value afterwards would run out of stack. */
export function shallow(value: unknown, path: string, depth = 1): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (depth > MAX_DEPTH) invalid(path, `is nested more than ${MAX_DEPTH} deep`)
  for (const child of Object.values(value)) shallow(child, path, depth + 1)
  return value
}

export function between(least: number, most: number): Reader<number> {
  return (value, path) =>
    typeof value === 'number' && value >= least && value <= most
      ? value
      : invalid(path, `must be a number from ${least} to ${most}`)
}

export type FieldReader = <Value>(key: string, read: Reader<Value>) => Value | undefined

/** Reads the optional fields of an object, which may itself be absent. The body has no `path`. */
export function fieldsOf(value: unknown, path?: string): FieldReader {
  const fields = optional(value, path ?? 'The body', object)
  return (key, read) => optional(fields?.[key], path ? `${path}.${key}` : key, read)
}
