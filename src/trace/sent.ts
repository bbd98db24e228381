/** Requests as a trace holds them: each part once, and each request as what it adds to an earlier one. */

export const PART_KINDS = ['message', 'tool', 'system', 'settings'] as const

/** Parts count from 0, in the order of the file. */
export interface Part {
  kind: (typeof PART_KINDS)[number]
  value: object
  /** Some of its words are left out, and `withheld` stands in their place. */
  outline?: true
}

/** The first and the last of consecutive parts. */
export type Range = [number, number]

/** One request. Requests count from 0 too. */
export interface Sent {
  /** The request before it in the same conversation. */
  previous?: number
  /** It starts with this many of the messages of `previous`, and goes on with `added`. */
  kept: number
  added: Range[]
  tools: number[]
  system: number
  settings: number
  /** The places of the messages that carry a cache mark. */
  cachePoints?: number[]
  label?: string
}

export function toRanges(ids: number[]): Range[] {
  const ranges: Range[] = []
  for (const id of ids) {
    const last = ranges.at(-1)
    if (last?.[1] === id - 1) last[1] = id
    else ranges.push([id, id])
  }
  return ranges
}

export function fromRanges(ranges: Range[]): number[] {
  return ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, at) => first + at))
}

export function sizeOf({ kept, added }: Pick<Sent, 'kept' | 'added'>): number {
  return added.reduce((size, [first, last]) => size + last - first + 1, kept)
}

/** The parts that are a request's messages. */
export function messagesOf(request: Sent, requests: Sent[]): number[] {
  const backwards: number[][] = []
  for (let each = request, missing = Infinity; missing > 0; each = requests[each.previous!]!) {
    if (missing > each.kept) backwards.push(fromRanges(each.added).slice(0, missing - each.kept))
    missing = Math.min(missing, each.kept)
  }
  return backwards.reverse().flat()
}
