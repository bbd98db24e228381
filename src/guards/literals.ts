/** Finds any of many literal strings. A RegExp of them all would have to be compiled again for each new one. */

const MAX_START = 4

/** Gives the function that replaces each of `values` in a text. Of those that begin at one place, the longest counts. */
export function literalReplacer(
  values: Iterable<string>,
): (text: string, replace: (value: string) => string) => string {
  const all = new Set(values)
  let startLength = MAX_START
  for (const { length } of all) startLength = Math.min(startLength, length)

  function hashAt(text: string, at: number): number {
    let hash = 0
    for (let offset = 0; offset < startLength; offset++) hash = (hash * 131 + text.charCodeAt(at + offset)) & 0xfffffff
    return hash
  }

  /** The lengths of the values with each start, longest first. */
  const lengths = new Map<number, number[]>()
  for (const value of all) {
    const known = lengths.get(hashAt(value, 0)) ?? []
    if (!known.includes(value.length))
      lengths.set(
        hashAt(value, 0),
        [...known, value.length].sort((a, b) => b - a),
      )
  }

  return (text, replace) => {
    let changed = ''
    let copied = 0
    for (let at = 0; at + startLength <= text.length; at++) {
      const length = lengths
        .get(hashAt(text, at))
        ?.find((each) => at + each <= text.length && all.has(text.slice(at, at + each)))
      if (!length) continue
      changed += text.slice(copied, at) + replace(text.slice(at, at + length))
      copied = at + length
      at = copied - 1
    }
    return changed + text.slice(copied)
  }
}
