import type { Fields } from './provider.ts'

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Objects merge at any depth, `tools` (a provider's own) add to those there are, and anything else replaces. */
export function mergeFields(base: Fields, extra: Fields | undefined): Fields {
  if (!extra) return base
  const merged = Object.entries(extra).map(([key, value]) => {
    const present = base[key]
    if (isFields(present) && isFields(value)) return [key, mergeFields(present, value)]
    return [key, key === 'tools' && Array.isArray(present) && Array.isArray(value) ? [...present, ...value] : value]
  })
  return { ...base, ...(Object.fromEntries(merged) as Fields) }
}
