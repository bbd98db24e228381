/** What the inspector shows: plain data, which the timeline and the page both read. */
import type { Frame } from '../frames/types.ts'
import type { Sent } from './sent.ts'

/** `lead + removed` became `lead + added`. */
export interface Edit {
  lead: string
  removed: string
  added: string
}

/** The edits of a text in order, and what follows the last. Long stretches between them are shortened. */
export interface Change {
  edits: Edit[]
  trail: string
}

/** `stopped` is an end for a reason such as `max_iterations`. `unfinished` has no end in the trace. */
export type Status = 'ok' | 'failed' | 'cancelled' | 'pending' | 'stopped' | 'unfinished'

/** A bar, or with no `end` a mark. */
export interface Step {
  kind: 'model' | 'tool' | 'agent' | 'retry' | 'cancel' | 'change' | 'event' | 'end'
  lane: string
  start: number
  end?: number
  /** Its place in the file. */
  order: number
  /** How many sub-agents it is inside. */
  depth?: number
  firstToken?: number
  /** The times in which a tool call only waited, as for an approval. */
  waits?: [number, number][]
  status?: Exclude<Status, 'ok'>
  title: string
  summary: string
  /** The tool that it is about. */
  tool?: string
  /** The id that the model gave a tool call. */
  callId?: string
  /** A model call's number in the trace, from 1. */
  call?: number
  /** Its place among the view's requests. */
  request?: number
  /** Facts about that request, such as a repair. */
  notes?: string[]
  /** Longer texts, by heading. */
  sections?: Record<string, string>
  change?: Change
}

export interface RequestView extends Sent {
  /** What differs from the request before, and which results were cut. */
  notes: string[]
  /** The first part that differs, where the request does more than grow. */
  cacheBreak?: { part: 'tools' | 'system' | 'message'; index: number; explanation: string; change?: Change }
}

/** A message, a tool's definition, a system prompt or the settings. */
export interface PartView {
  title: string
  text: string
}

export interface LaneView {
  name: string
  /** For each frame that passed, its time and its place among the view's frames. */
  times: number[]
  frames: number[]
}

/** A run with all the runs inside it. */
export interface RunView {
  run: number
  status: Status
  /** The error's message, or why it stopped. */
  problem?: string
  /** The first words of the prompt. */
  words: string
  start: number
  end: number
  totals: Record<string, string>
  /** The names of its own lanes, in the order of flow. */
  flow: string[]
  lanes: LaneView[]
  steps: Step[]
}

export interface View {
  title: string
  start: number
  end: number
  totals: Record<string, string>
  runs: RunView[]
  requests: RequestView[]
  parts: PartView[]
  frames: (Frame & { withheld?: number })[]
}
