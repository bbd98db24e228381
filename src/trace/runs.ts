/** From spans to runs, each with its lanes, its tool calls and the runs inside them. */
import { isTerminal, isToolCall, isToolResult } from '../frames/guards.ts'
import { carriesFrame, fillOutlines } from './outlines.ts'
import { modelSpansOf, outlineOfRun, unwrap } from './sub-runs.ts'
import { modelCalls, type Sighting, type Span } from './trace-file.ts'

export interface TracedRun {
  /** Absent for a sub-agent that is known from its parent's events alone. */
  number?: number
  spans: Span[]
  /** In the order of flow. */
  lanes: Map<string, Sighting[]>
  /** The last lane. */
  exit: string
  /** What left the run. For a sub-agent, that is what its parent's events hold, after that one's guards. */
  output: Sighting[]
  calls: TracedCall[]
  /** The runs inside it that belong to no call. */
  children: TracedRun[]
}

/** A tool call. It has a second span if it was left waiting and then resumed. */
export interface TracedCall {
  spans: Span[]
  /** As they left the run. */
  call?: Sighting
  result?: Sighting
  /** A sub-agent's. */
  events: Sighting[]
  children: TracedRun[]
}

/** The runs that no other began. Their outlines are filled in as far as the trace allows. */
export function runsOf(all: Span[]): TracedRun[] {
  const rewritten = all.flatMap(({ rewrites }) => rewrites.flatMap(({ before, after }) => [before, after]))
  fillOutlines([...all.map(({ frames }) => frames), ...rewritten])
  const counted = new Set(modelCalls(all))
  const spans = all.filter((span) => span.kind !== 'model' || counted.has(span))
  const byRun = groupBy(spans, ({ run }) => run)
  const unplaced = new Set(byRun.values())
  const isVersion1 = all.some(({ request }) => request !== undefined)
  const ofCall = groupBy(unplaced, ([first]) => first!.parent?.span)
  const ofRun = groupBy(unplaced, ([first]) => first!.parent?.run)

  /** Version 1 names no parent, and no span names a call that has none. Such a run is known by its time and its frames. */
  function findUnnamed(frames: Sighting[], { call }: TracedCall, run: number | undefined): Span[] | undefined {
    const outline = outlineOfRun(frames)
    return (isVersion1 ? ofRun.get(undefined) : run === undefined ? [] : ofRun.get(run))?.find((own) => {
      const { opened, frames: output } = own[0]!
      const isInside = opened.order > (call?.order ?? 0) && opened.order < frames[0]!.order
      return isInside && unplaced.has(own) && outlineOfRun(output) === outline
    })
  }

  function build(own: Span[], reported?: Sighting[]): TracedRun {
    unplaced.delete(own)
    const number = own[0]?.run
    if (reported) fillOutlines([...own.map(({ frames }) => frames), reported])
    const spans = own.length > 0 ? own : modelSpansOf(reported!)
    const lanes = lanesOf(spans)
    const last = [...lanes.keys()].findLast((name) => name !== 'tools' || lanes.get(name)!.length > 0) ?? 'tools'
    const exit = reported ? 'output' : last
    const isWhole = lanes.get(exit)?.every(({ withheld }) => withheld === undefined)
    const output = reported && !isWhole ? reported : lanes.get(exit)!
    const calls = callsOf(output, spans)
    for (const call of calls) {
      const named = call.spans.flatMap(({ id }) => ofCall.get(id) ?? []).filter((each) => unplaced.has(each))
      for (const frames of legsOf(call.events)) {
        call.children.push(build(named.shift() ?? findUnnamed(frames, call, number) ?? [], frames))
      }
      call.children.push(...named.map((each) => build(each)))
    }
    const inside = number === undefined ? [] : (ofRun.get(number) ?? [])
    const children = inside.flatMap((each) => (unplaced.has(each) ? build(each) : []))
    return { number, spans, lanes, exit, output, calls, children }
  }

  const runs: TracedRun[] = []
  for (const own of unplaced) runs.push(build(own))
  return runs
}

function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>()
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item])
  return groups
}

/** A reader pulls, so the last tap opens first. The tools follow the model. */
function lanesOf(spans: Span[]): Map<string, Sighting[]> {
  const taps = spans.filter(({ kind }) => kind !== 'tool')
  const names = [...new Set(taps.map(({ lane }) => lane))].reverse()
  const tools = spans.find(({ kind }) => kind === 'tool')?.lane
  if (tools !== undefined && !names.includes(tools)) names.splice(names.indexOf('model') + 1, 0, tools)
  const lanes = new Map(names.map((name) => [name, [] as Sighting[]]))
  for (const { lane, frames } of taps) for (const each of frames) lanes.get(lane)!.push(each)
  for (const frames of lanes.values()) frames.sort((a, b) => a.order - b.order)
  return lanes
}

/** A provider may use an id again in a later reply, so a call goes by its place too. */
function callsOf(output: Sighting[], spans: Span[]): TracedCall[] {
  const byId = new Map<unknown, TracedCall[]>()

  /** The first call of this id that had no result by then. */
  function openAt(id: unknown, order: number): TracedCall {
    const calls = byId.get(id) ?? byId.set(id, []).get(id)!
    const open = calls[calls.findLastIndex(({ result }) => result && result.order < order) + 1]
    return open ?? calls[calls.push({ spans: [], events: [], children: [] }) - 1]!
  }

  for (const each of output) {
    const { frame, order } = each
    if (isToolCall(frame)) openAt(frame.content.id, order).call = each
    else if (isToolResult(frame)) openAt(frame.content.id, order).result = each
    else if (carriesFrame(frame)) openAt(frame.content.data.path[0], order).events.push(each)
  }
  for (const span of spans) if (span.kind === 'tool') openAt(span.callId, span.opened.order).spans.push(span)
  return [...byId.values()].flat().filter(({ spans, result, events }) => result ?? spans[0] ?? events[0])
}

/** A sub-agent that waits for an approval ends, and goes on in another run. */
function legsOf(events: Sighting[]): Sighting[][] {
  const legs: Sighting[][] = [[]]
  for (const each of events.map(unwrap)) {
    legs.at(-1)!.push(each)
    if (isTerminal(each.frame)) legs.push([])
  }
  return legs.filter(({ length }) => length > 0)
}
