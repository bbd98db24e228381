import { sha256 } from '../platform/digest.ts'
import { perMessage } from './derived.ts'

const CACHE_FIELDS = new Set(['cachePoint', 'cacheTtl'])

/** A short name for a part of a prompt. Cache marks move from call to call, and are no part of it. */
export function digest(value: unknown): string {
  return sha256(JSON.stringify(value, (key, each: unknown) => (CACHE_FIELDS.has(key) ? undefined : each))).slice(0, 20)
}

export const digestOf = perMessage(({ role, content }) => digest([role, content]))
