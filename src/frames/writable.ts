import type { Frame } from './types.ts'

/** An event may hold any value. A bigint or a cycle is put in words, so that one such frame does not end a trace or a response. */
export function toWritable(frame: Frame): Frame {
  try {
    if (frame.type !== 'TEXT') JSON.stringify(frame)
    return frame
  } catch {
    const ancestors: unknown[] = []
    const json = JSON.stringify(frame, function (this: unknown, _key, value: unknown) {
      if (typeof value === 'bigint') return `${value}n`
      if (typeof value !== 'object' || value === null) return value
      ancestors.length = ancestors.indexOf(this) + 1
      if (ancestors.includes(value)) return '[Circular]'
      ancestors.push(value)
      return value
    })
    return JSON.parse(json) as Frame
  }
}
