/** The steps and frames of some runs, as the lists and the chart show them, and the search over them. */
import { asText, gap, joinFacts } from '../format.ts'
import { fromRanges } from '../sent.ts'
import type { RunView, Step, View } from '../view.ts'

type ShownFrame = View['frames'][number]

/** `key` stays the same while a trace grows. */
export type Item = { key: string; run: number; lane: string; start: number } & (
  (Step & { frame?: undefined }) | { frame: ShownFrame; end?: undefined }
)

export type StepItem = Item & Step

export interface Lane {
  name: string
  steps: StepItem[]
  frames: Item[]
}

const FRAME_COLOURS: Record<string, string> = {
  REASONING: 'reasoning',
  TOOL: 'tool',
  STEP: 'model',
  RESET: 'retry',
  ERROR: 'failed',
  ABORT: 'cancel',
  END: 'end',
}

export const STATUS_COLOURS = {
  ok: 'tool',
  failed: 'failed',
  cancelled: 'cancel',
  pending: 'retry',
  stopped: 'retry',
  unfinished: 'retry',
}

export function colourOf(item: Item): string {
  if (item.frame) return Object.hasOwn(FRAME_COLOURS, item.frame.type) ? FRAME_COLOURS[item.frame.type]! : 'frame'
  const isMarked = item.status === 'failed' || item.status === 'cancelled' || (item.status && item.kind === 'end')
  return isMarked ? STATUS_COLOURS[item.status!] : item.kind
}

export function stepsOf(runs: RunView[]): StepItem[] {
  return runs.flatMap(({ run, steps }) => steps.map((step) => ({ ...step, run, key: `${step.kind} ${step.order}` })))
}

/** A lane that only some runs have goes after the lane that it follows there. */
export function lanesOf(view: View, runs: RunView[], steps: StepItem[]): Lane[] {
  const names: string[] = []
  const lanes = new Map<string, Lane>()
  for (const { run, lanes: own } of runs) {
    own.forEach(({ name, times, frames }, index) => {
      if (!lanes.has(name)) {
        names.splice(index === 0 ? 0 : names.indexOf(own[index - 1]!.name) + 1, 0, name)
        lanes.set(name, { name, steps: [], frames: [] })
      }
      const { frames: items } = lanes.get(name)!
      times.forEach((start, at) => {
        items.push({ key: `${run} ${name} ${at}`, run, lane: name, start, frame: view.frames[frames[at]!]! })
      })
    })
  }
  // The run of a sub-agent has its end in the chart already.
  for (const step of steps) if (step.kind !== 'agent') lanes.get(step.lane)?.steps.push(step)
  for (const lane of lanes.values())
    for (const items of [lane.steps, lane.frames]) items.sort((a, b) => a.start - b.start)
  return names.map((name) => lanes.get(name)!)
}

export function describe(item: Item): { kind: string; title: string; summary: string } {
  if (!item.frame) {
    const title = item.title === item.kind ? '' : item.title
    return {
      kind: item.kind,
      title: item.call ? `#${item.call} ${title}` : title,
      summary: joinFacts(item.status, item.summary),
    }
  }
  const { type, content, withheld = 0 } = item.frame
  const isWords = type === 'TEXT' || type === 'REASONING'
  const shown = isWords && withheld ? '' : (JSON.stringify(isWords ? content.text : content) ?? '')
  return { kind: type, title: '', summary: `${shown} ${gap(withheld)}`.trim() }
}

export function kindOf(item: Item): string {
  return item.frame ? item.frame.type : item.kind
}

export function toolOf(item: Item): string | undefined {
  if (!item.frame) return item.tool
  return item.frame.type === 'TOOL' ? asText(item.frame.content.name) : undefined
}

/** Finds these very characters, in either case. It has one group, so that `split` keeps the matches. */
export function toSearch(words: string): RegExp | undefined {
  return words.trim() === '' ? undefined : new RegExp(`(${words.trim().replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')})`, 'iu')
}

/** The first text of the item that matches. Of a request, it searches only what is new in it. */
export function findIn(item: Item, search: RegExp, view: View): string | undefined {
  if (item.frame) return findInValue(item.frame.content, search)
  const { title, summary, sections, notes, change } = item
  const sides = (['removed', 'added'] as const).map(
    (side) => change && change.edits.map((edit) => edit.lead + edit[side]).join('') + change.trail,
  )
  const found = findInValue([title, summary, sections, notes, sides], search)
  const request = view.requests[item.request ?? -1]
  if (found !== undefined || !request) return found
  const before = view.requests[request.previous ?? -1]
  const had = new Set(before ? [before.system, before.settings, ...before.tools] : [])
  const parts = [request.system, request.settings, ...request.tools].filter((id) => !had.has(id))
  const texts = [...fromRanges(request.added), ...parts].map((id) => view.parts[id]!.text)
  return findInValue([texts, request.notes], search)
}

function findInValue(value: unknown, search: RegExp): string | undefined {
  if (typeof value === 'string' || typeof value === 'number') return search.test(`${value}`) ? `${value}` : undefined
  if (typeof value !== 'object' || value === null) return undefined
  for (const each of Object.values(value)) {
    const found = findInValue(each, search)
    if (found !== undefined) return found
  }
  return undefined
}
