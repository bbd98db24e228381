import { contrast, show } from '../show.ts'

export interface Difference {
  /** As in `messages[2].content[0].text`. */
  path: string
  recorded: unknown
  given: unknown
}

/** Where two JSON values differ, in the order of their fields. */
function* differences(recorded: unknown, given: unknown, path = ''): Generator<Difference> {
  const isBranch = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null
  if (!isBranch(recorded) || !isBranch(given) || Array.isArray(recorded) !== Array.isArray(given)) {
    if (recorded !== given) yield { path, recorded, given }
    return
  }
  for (const key of new Set([...Object.keys(given), ...Object.keys(recorded)])) {
    const step = Array.isArray(given) ? `[${key}]` : `${path && '.'}${key}`
    yield* differences(recorded[key], given[key], path + step)
  }
}

/** About how many characters must change to make one value the other. */
function sizeOf({ recorded, given }: Difference): number {
  const [one = '', other = ''] = [recorded, given].map((value): string | undefined => JSON.stringify(value))
  const { head, tail } = sharedEnds(one, other)
  return one.length + other.length - 2 * (head + tail)
}

/** How many characters two texts share at their start, and how many more at their end. */
function sharedEnds(one: string, other: string): { head: number; tail: number } {
  const shortest = Math.min(one.length, other.length)
  let head = 0
  let tail = 0
  while (head < shortest && one[head] === other[head]) head++
  while (head + tail < shortest && one.at(-1 - tail) === other.at(-1 - tail)) tail++
  return { head, tail }
}

/** Says where `given` first differs from the candidate that is most like it. None may equal it. */
export function explainNearest(candidates: unknown[], given: unknown): string {
  const ranked = candidates.map((candidate) => {
    const found = [...differences(candidate, given)]
    return { first: found[0]!, distance: found.reduce((sum, each) => sum + sizeOf(each), 0) }
  })
  const { path, ...values } = ranked.reduce((best, each) => (each.distance < best.distance ? each : best)).first
  const [was, is] = contrast(words(values.recorded), words(values.given))
  return `It first differs from the nearest recorded one at ${path}: recorded ${was}, but now ${is}.`
}

function words(value: unknown): string {
  return value === undefined ? 'nothing' : show(value, Infinity)
}
