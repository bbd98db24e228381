/** What the rules of every protocol are made of. */
import type { Provider } from '../../adapters/provider.ts'
import type { ModelFacts } from '../../core/model-info.ts'

/** JSON as a client sent it. */
export type Wire = Record<string, any>

/** A reason to refuse, in the service's words. The status is 400 unless it says otherwise. */
export interface Refusal {
  message: string
  status?: number
  /** OpenAI's fields for what was wrong, and where. */
  code?: string
  param?: string
}

/** Who a request is for. `facts` is empty for a model that the table does not know. */
export interface Target {
  provider: Provider
  facts: ModelFacts
}

export type Refusals = Generator<string | Refusal>

/** Gives every reason of one sort. */
export type Rule = (body: Wire, target: Target) => Refusals

/** A protocol's rules, and the provider whose protocol it is. */
export interface Rulebook {
  owner: string
  rules: Rule[]
}

export function isObject(value: unknown): value is Wire {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** The entries of a list, with an empty object for each that is no object, so that it fails as one with no fields. */
export function objects(list: unknown): Wire[] {
  return Array.isArray(list) ? list.map((each) => (isObject(each) ? each : {})) : []
}

export function matches(value: unknown, pattern: RegExp): boolean {
  return typeof value === 'string' && pattern.test(value)
}

/** Whether a setting is given, and is not a number in this range. */
export function isOutside(value: unknown, min: number, max = Infinity): boolean {
  return value != null && !(typeof value === 'number' && value >= min && value <= max)
}

export function isBase64(data: unknown): boolean {
  return matches(data, /^[A-Za-z0-9+/]+={0,2}$/)
}

export function repeated<T>(values: T[]): T[] {
  const seen = new Set<T>()
  return [...new Set(values.filter((value) => seen.has(value) || !seen.add(value)))]
}
