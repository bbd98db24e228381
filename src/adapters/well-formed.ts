/// <reference lib="es2024.string" />

/** Plain data without lone surrogates, which make a request invalid JSON to most servers. It copies only what changes. */
export function wellFormed<Value>(value: Value): Value {
  if (typeof value === 'string') return value.toWellFormed() as Value
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) {
    const items = value.map(wellFormed)
    return items.some((item, at) => item !== value[at]) ? (items as Value) : value
  }
  let copy: Value | undefined
  for (const key in value) {
    const mended = wellFormed(value[key])
    if (mended !== value[key]) (copy ??= { ...value })[key] = mended
  }
  return copy ?? value
}
