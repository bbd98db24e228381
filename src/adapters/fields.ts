import type { Fields } from './provider.ts'

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Objects merge at any depth, `tools` (a provider's own) and `include` add to those there are, and anything else replaces. */
export function mergeFields(base: Fields, extra: Fields | undefined): Fields {
  if (!extra) return base
  const merged = Object.entries(extra).map(([key, value]) => {
    const present = base[key]
    if (isFields(present) && isFields(value)) return [key, mergeFields(present, value)]
    const adds = (key === 'tools' || key === 'include') && Array.isArray(present) && Array.isArray(value)
    return [key, adds ? [...new Set([...present, ...value])] : value]
  })
  return { ...base, ...(Object.fromEntries(merged) as Fields) }
}

/** The fields that have a value. Frames must survive a JSON round trip, which an `undefined` does not. */
export function withValues<Value extends object>(fields: { [Key in keyof Value]: Value[Key] | null }): Value {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null)) as Value
}
