import { inspect } from 'node:util'
import type { Frame } from '../frames/types.ts'

const MAX_FRAMES = 12

/** Any value on one line, with control characters escaped. */
export function show(value: unknown, maxStringLength = 200): string {
  return inspect(value, { breakLength: Infinity, compact: true, depth: 6, maxStringLength })
}

export function showFrame({ type, content }: Frame): string {
  const isWords = (type === 'TEXT' || type === 'REASONING') && Object.keys(content ?? {}).length === 1
  return `${type} ${show(isWords ? content.text : content)}`
}

export function showFrames(frames: readonly Frame[]): string {
  const more = frames.length > MAX_FRAMES ? [`and ${frames.length - MAX_FRAMES} more`] : []
  return [...frames.slice(0, MAX_FRAMES).map(showFrame), ...more].join(', ') || 'no frames'
}

/** Two texts, each from a little before the place where they part. */
export function contrast(one: string, other: string): [string, string] {
  let same = 0
  while (same < one.length && one[same] === other[same]) same++
  const from = Math.max(0, same - 40)
  const excerpt = (whole: string): string =>
    `${from > 0 ? '…' : ''}${whole.slice(from, same + 60)}${whole.length > same + 60 ? '…' : ''}`
  return [excerpt(one), excerpt(other)]
}
