/** A frozen deep copy, without the fields that are undefined. What JSON would lose or change is refused. */
export function frozenJson<Value>(value: Value, path: string, parents: unknown[] = []): Value {
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return value
  const isPlain = typeof value === 'object' && [Object.prototype, null].includes(Object.getPrototypeOf(value))
  if (!isPlain && !Array.isArray(value)) throw new TypeError(`${path} must be plain JSON, not ${kindOf(value)}`)
  if (parents.includes(value)) throw new TypeError(`${path} must be plain JSON, but it holds itself`)

  const inside = [...parents, value]
  const copy = Array.isArray(value)
    ? Array.from(value, (item: unknown, at) => frozenJson(item, `${path}[${at}]`, inside))
    : Object.fromEntries(
        Object.entries(value as object)
          .filter(([, item]) => item !== undefined)
          .map(([key, item]) => [key, frozenJson(item, `${path}.${key}`, inside)]),
      )
  return Object.freeze(copy) as Value
}

function kindOf(value: unknown): string {
  if (typeof value === 'number' || value === undefined) return String(value)
  return `a ${typeof value === 'object' ? (value as object).constructor?.name : typeof value}`
}
