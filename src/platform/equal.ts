/**
 * Whether two values hold the same data, in any order of keys. Objects of a class are compared by their fields, and
 * dates, maps, sets and the like by their contents. The libraries for this mistake a key named `constructor` for the class.
 */
export function isDeepEqual(first: unknown, second: unknown): boolean {
  const pairs = [[first, second]]
  const met = new Map<object, Set<object>>()
  for (const [a, b] of pairs) {
    if (Object.is(a, b)) continue
    if (!isObject(a) || !isObject(b) || Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false
    if (met.get(a)?.has(b)) continue // A cycle.
    met.set(a, (met.get(a) ?? new Set<object>()).add(b))
    const keys = Object.keys(a)
    if (keys.length !== Object.keys(b).length || !keys.every((key) => Object.hasOwn(b, key))) return false
    for (const key of keys) pairs.push([a[key], b[key]])
    pairs.push([contentsOf(a), contentsOf(b)])
  }
  return true
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null
}

/** What an object holds apart from its enumerable fields. */
function contentsOf(value: object): unknown {
  if (Array.isArray(value)) return value.length
  if (value instanceof Date) return value.getTime()
  if (value instanceof Map || value instanceof Set) return [...value]
  if (value instanceof ArrayBuffer) return new Uint8Array(value)
  return value instanceof RegExp || value instanceof URL || value instanceof Error ? String(value) : undefined
}
