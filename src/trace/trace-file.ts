/** The file of a trace. A span is one call of a tap, a model or a tool, and `at` is milliseconds since the start. */
import { isFrame } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import type { ToolOutcome } from '../parts/tool.ts'
import type { LinesFormat } from '../storage/json-lines.ts'
import { readLines } from '../storage/line-files.ts'
import { PART_KINDS, sizeOf, type Part, type Sent } from './sent.ts'

export interface Opening {
  run: number
  lane: string
  kind: 'tap' | 'model' | 'tool'
  /** The model's or the tool's. */
  name?: string
  provider?: string
  callId?: string
  /** The run that began this span's run, and the span of its tool call that did. */
  parent?: { run: number; span?: number }
  /** The span of a model call that this one is made for. */
  within?: number
  /** A model call beside the conversation, such as one for a summary. */
  side?: true
  /** Version 1 has this summary in place of `request` entries. */
  request?: { prompt?: unknown }
}

export interface Seen {
  /** A frame keeps it for as long as stages pass the frame on. */
  id: number
  frame: Frame
  /** The frame is an outline, and this many characters of it are left out. */
  withheld?: number
  /** Equal for equal words: those of a call or a result, or of the reply that this frame ends. */
  digest?: string
}

export interface Closing {
  status?: 'failed' | 'pending'
  /** The message of what was thrown. */
  error?: string
  /** How a tool left its call waiting, with capture. */
  pending?: ToolOutcome['pending']
}

export type Fact =
  | ({ type: 'open' } & Opening)
  | ({ type: 'frame' } & Seen)
  | ({ type: 'part' } & Part)
  | ({ type: 'request' } & Sent)
  | { type: 'reply'; frames: Seen[] }
  | { type: 'rewrite'; by: string; before: Seen[]; after: Seen[] }
  | { type: 'wait'; what: string }
  | { type: 'resume' | 'cancel' }
  | ({ type: 'close' } & Closing)

export type Entry = { at: number; span: number } & Fact

/** `order` is the place in the file, which tells apart what has the same time. */
export interface Moment {
  at: number
  order: number
}

export type Sighting = Seen & Moment

export interface Span extends Opening, Closing {
  id: number
  opened: Moment
  /** Absent when the trace ends first. */
  closed?: Moment
  cancelled?: Moment
  frames: Sighting[]
  /** `index` is the place among the trace's requests. */
  requests: (Moment & { index: number })[]
  /** The model's own, one for each request, where layers made `frames` differ from them. */
  replies?: Seen[][]
  rewrites: (Moment & { by: string; before: Sighting[]; after: Sighting[] })[]
  /** A wait begins at an entry with `what`, and ends at one without. */
  waits: { at: number; what?: string }[]
}

export interface TraceContents {
  /** In the order in which they opened. */
  spans: Span[]
  parts: Part[]
  requests: Sent[]
  /** The time of the last entry. */
  end: number
}

export const TRACE: LinesFormat<Entry> = { name: 'trace', version: 2, toEntry }

function toEntry(entry: Entry): Entry {
  if (Number.isFinite(entry?.at) && Number.isInteger(entry.span) && hasFields(entry)) return entry
  throw new TypeError('it is not an entry of a trace')
}

const isSeen = (seen: Seen): boolean => Number.isInteger(seen?.id) && isFrame(seen.frame)
const areStrings = (...values: unknown[]): boolean => values.every((value) => typeof value === 'string')

function hasFields(entry: Entry): boolean {
  switch (entry.type) {
    case 'open':
      return (
        areStrings(entry.lane, entry.name ?? '') &&
        Number.isInteger(entry.run) &&
        (entry.parent === undefined || entry.parent?.run < entry.run) &&
        ['tap', 'model', 'tool'].includes(entry.kind)
      )
    case 'frame':
      return isSeen(entry)
    case 'part':
      return PART_KINDS.includes(entry.kind) && typeof entry.value === 'object' && entry.value !== null
    case 'request':
      return [entry.added, entry.tools, entry.cachePoints ?? []].every(Array.isArray) && Number.isInteger(entry.kept)
    case 'reply':
      return Array.isArray(entry.frames) && entry.frames.every(isSeen)
    case 'rewrite':
      return areStrings(entry.by) && [entry.before, entry.after].every((all) => Array.isArray(all) && all.every(isSeen))
    case 'wait':
      return areStrings(entry.what)
    case 'close':
      return areStrings(entry.error ?? '')
    default:
      return entry.type === 'resume' || entry.type === 'cancel'
  }
}

/** A damaged trace throws, with the file and the line. */
export function readTrace(path: string): TraceContents {
  const spans = new Map<number, Span>()
  const parts: Part[] = []
  const requests: Sent[] = []
  let [order, end] = [0, 0]

  function assertWhole({ previous, kept, added, tools, system, settings }: Sent): void {
    const before = previous === undefined ? { kept: 0, added: [] } : requests[previous]
    const ids = [...added.flatMap(([first, last]) => [first, last]), ...tools, system, settings]
    if (before && kept >= 0 && kept <= sizeOf(before) && ids.every((id) => Number.isInteger(id) && parts[id])) return
    throw new Error('it refers to a part or a request that is not there')
  }

  function add(entry: Entry): Entry {
    const span = spans.get(entry.span)
    const moment = { at: entry.at, order: ++order }
    const sight = (seen: Seen): Sighting => Object.assign(seen, moment)
    end = Math.max(end, entry.at)
    if (entry.type === 'open') {
      if (span) throw new Error(`span ${entry.span} is opened twice`)
      const lists = { frames: [], requests: [], rewrites: [], waits: [] }
      spans.set(entry.span, { ...entry, id: entry.span, opened: moment, ...lists })
    } else if (!span) throw new Error(`span ${entry.span} was never opened`)
    else if (entry.type === 'frame') span.frames.push(sight(entry))
    else if (entry.type === 'reply') (span.replies ??= []).push(entry.frames)
    else if (entry.type === 'part') parts.push(entry)
    else if (entry.type === 'request') {
      assertWhole(entry)
      span.requests.push({ ...moment, index: requests.push(entry) - 1 })
    } else if (entry.type === 'rewrite') {
      span.rewrites.push({ ...moment, by: entry.by, before: entry.before.map(sight), after: entry.after.map(sight) })
    } else if (entry.type === 'close') {
      Object.assign(span, { closed: moment, status: entry.status, error: entry.error, pending: entry.pending })
    } else if (entry.type === 'cancel') span.cancelled = moment
    else span.waits.push(entry)
    return entry
  }

  readLines<Entry>(path, { ...TRACE, toEntry: (value) => add(toEntry(value)) })
  return { spans: [...spans.values()], parts, requests, end }
}

/** The model calls, which count from 1 in this order. Where layers are nested, they are those nearest to the model. */
export function modelCalls(spans: Span[]): Span[] {
  const outer = new Set(spans.map(({ within }) => within))
  return spans.filter(({ kind, id }) => kind === 'model' && !outer.has(id))
}
