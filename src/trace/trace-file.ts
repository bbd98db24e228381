/** The file of a trace. A span is one call of a tap, a model or a tool, and `at` is milliseconds since the start. */
import { isFrame } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import type { LinesFormat } from '../storage/json-lines.ts'
import { readLines } from '../storage/line-files.ts'

export interface Opening {
  run: number
  lane: string
  kind: 'tap' | 'model' | 'tool'
  /** The model's or the tool's. */
  name?: string
  callId?: string
  request?: object
}

interface Seen {
  /** A frame keeps it for as long as stages pass the frame on. */
  id: number
  frame: Frame
  /** The frame is an outline, and this many characters of it are left out. */
  withheld?: number
  /** On a STEP: it is equal at two taps if the words of the reply are. */
  digest?: string
}

export type Entry = { at: number; span: number } & (
  | ({ type: 'open' } & Opening)
  | ({ type: 'frame' } & Seen)
  | { type: 'cancel' }
  | { type: 'close'; status?: 'failed' | 'pending' }
)

export type Sighting = Extract<Entry, { type: 'frame' }>

export interface Span extends Opening {
  start: number
  /** Absent when the trace ends first. */
  end?: number
  cancelledAt?: number
  status?: 'failed' | 'pending'
  frames: Sighting[]
}

export const TRACE: LinesFormat<Entry> = { name: 'trace', version: 1, toEntry }

function toEntry(entry: Entry): Entry {
  if (Number.isFinite(entry?.at) && Number.isInteger(entry.span) && hasFields(entry)) return entry
  throw new TypeError('it is not an entry of a trace')
}

function hasFields(entry: Entry): boolean {
  if (entry.type === 'frame') return Number.isInteger(entry.id) && isFrame(entry.frame)
  if (entry.type !== 'open') return entry.type === 'cancel' || entry.type === 'close'
  const areNames = [entry.lane, entry.name ?? ''].every((name) => typeof name === 'string')
  return areNames && Number.isInteger(entry.run) && ['tap', 'model', 'tool'].includes(entry.kind)
}

/** The spans in the order in which they opened. */
export function readSpans(path: string): Span[] {
  const spans = new Map<number, Span>()

  function add(entry: Entry): Entry {
    const span = spans.get(entry.span)
    if (entry.type === 'open') {
      if (span) throw new Error(`span ${entry.span} is opened twice`)
      const { run, lane, kind, name, callId, request, at: start } = entry
      spans.set(entry.span, { run, lane, kind, name, callId, request, start, frames: [] })
    } else if (!span) throw new Error(`span ${entry.span} was never opened`)
    else if (entry.type === 'cancel') span.cancelledAt = entry.at
    else if (entry.type === 'close') Object.assign(span, { end: entry.at, status: entry.status })
    else span.frames.push(entry)
    return entry
  }

  readLines<Entry>(path, { ...TRACE, toEntry: (value) => add(toEntry(value)) })
  return [...spans.values()]
}
