/** From the spans of one run to what a person wants to know of it. */
import { isProvisional, isTerminal, isToolCall, isToolResult, usageOf } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { addUsage, type Usage } from '../frames/usage.ts'
import { changesBetween, type Change } from './changes.ts'
import type { Sighting, Span } from './trace-file.ts'
import { asText, clip, duration, tokens, wordsOf } from './words.ts'

const CHANGE_CHARS = 40
const INPUT_CHARS = 200

/** A bar, or with no `end` a mark. */
export interface Step {
  kind: 'model' | 'tool' | 'retry' | 'cancel' | 'change' | 'end'
  run: number
  lane: string
  start: number
  end?: number
  firstToken?: number
  status?: 'failed' | 'pending' | 'cancelled' | 'unfinished'
  title: string
  summary: string
  /** Longer texts, by heading. */
  sections?: Record<string, string>
  change?: Change
}

export interface RunView {
  run: number
  /** In the order of flow. */
  lanes: Map<string, Sighting[]>
  steps: Step[]
  usage?: Usage
}

/** `lastTime` is when the trace ends, and so do the spans that never closed. */
export function viewRun(spans: Span[], lastTime: number): RunView {
  const { run } = spans[0]!
  const lanes = lanesOf(spans)
  const taps = [...lanes].filter(([, frames]) => frames.length > 0)
  const [exit, output] = taps.at(-1) ?? [spans[0]!.lane, []]
  const findTool = indexToolFrames(output)
  const steps: Step[] = []

  for (const span of spans) {
    const bar = { run, lane: span.lane, start: span.start, end: span.end ?? lastTime, status: statusOf(span) }
    if (span.kind === 'model') steps.push({ ...bar, ...modelCall(span, bar.end) })
    if (span.kind === 'tool') steps.push({ ...bar, ...toolCall(span, bar.end, findTool) })
  }
  for (const { at, frame } of output) {
    if (frame.type === 'RESET') steps.push({ run, lane: lanes.has('model') ? 'model' : exit, ...retry(frame, at) })
    if (isTerminal(frame)) steps.push({ run, lane: exit, start: at, ...ending(frame) })
  }
  for (const span of spans) {
    const { lane, cancelledAt } = span
    if (lane !== exit || cancelledAt === undefined || statusOf(span) !== 'cancelled') continue
    steps.push({ kind: 'cancel', run, lane: exit, start: cancelledAt, title: 'cancel', summary: 'The signal fired' })
  }
  taps.slice(1).forEach(([lane, frames], index) => {
    const [source, upstream] = taps[index]!
    for (const change of changesBetween(upstream, frames)) {
      const summary = `"${clip(change.removed, CHANGE_CHARS)}" became "${clip(change.added, CHANGE_CHARS)}"`
      steps.push({ kind: 'change', run, lane, start: change.at, title: `${source} → ${lane}`, summary, change })
    }
  })
  return { run, lanes, steps: steps.sort(inOrder), usage: usageIn(output) }
}

function inOrder(a: Step, b: Step): number {
  return a.start - b.start || Number(a.kind === 'end') - Number(b.kind === 'end')
}

/** A reader pulls, so the last tap opens first. The tools follow the model. */
function lanesOf(spans: Span[]): Map<string, Sighting[]> {
  const names = [...new Set(spans.filter(({ kind }) => kind !== 'tool').map(({ lane }) => lane))].reverse()
  const tools = spans.find(({ kind }) => kind === 'tool')?.lane
  if (tools !== undefined && !names.includes(tools)) names.splice(names.indexOf('model') + 1, 0, tools)
  const lanes = new Map(names.map((name) => [name, [] as Sighting[]]))
  for (const { lane, frames } of spans) for (const each of frames) lanes.get(lane)?.push(each)
  for (const frames of lanes.values()) frames.sort((a, b) => a.at - b.at)
  return lanes
}

function statusOf({ frames, status, cancelledAt, end }: Span): Step['status'] {
  const last = frames.at(-1)?.frame.type
  if (last === 'END') return undefined
  if (last === 'ERROR') return 'failed'
  if (last === 'ABORT' || cancelledAt !== undefined) return 'cancelled'
  return end === undefined ? 'unfinished' : status
}

export function sumUsage(all: (Usage | undefined)[]): Usage | undefined {
  return all.some(Boolean) ? all.reduce<Usage>(addUsage, { inputTokens: 0, outputTokens: 0 }) : undefined
}

function usageIn(frames: Sighting[]): Usage | undefined {
  return sumUsage(frames.map(({ frame }) => usageOf(frame)))
}

type Details = Pick<Step, 'kind' | 'title' | 'summary'> & Partial<Step>

function modelCall({ name = 'model', start, frames, request }: Span, end: number): Details {
  const firstToken = frames.find(({ frame }) => isProvisional(frame))?.at
  const usage = usageIn(frames)
  const last = frames.at(-1)?.frame
  const facts = [
    duration(end - start),
    firstToken !== undefined && `first token ${duration(firstToken - start)}`,
    usage && `tokens ${tokens(usage)}`,
    last?.type === 'END' ? asText(last.content.reason) : last?.type === 'ERROR' && asText(last.content.kind),
  ]
  const sections = { Reply: wordsOf(frames), Request: asText(request, 2) }
  return { kind: 'model', title: name, summary: facts.filter(Boolean).join(' · '), firstToken, sections }
}

type ToolFinder = (span: Span) => { input?: unknown; output?: unknown }

/** A provider may use an id again in a later reply, so a call goes by its time too. */
function indexToolFrames(output: Sighting[]): ToolFinder {
  const byId = new Map<unknown, Sighting[]>()
  for (const each of output) {
    if (!isToolCall(each.frame) && !isToolResult(each.frame)) continue
    const { id } = each.frame.content
    if (!byId.get(id)?.push(each)) byId.set(id, [each])
  }
  return ({ callId, start }) => {
    const frames = byId.get(callId) ?? []
    const result = frames.find(({ at, frame }) => at >= start && isToolResult(frame))
    const call = frames.findLast(({ at, frame }) => at <= (result?.at ?? start) && isToolCall(frame))
    return { ...call?.frame.content, ...result?.frame.content } as ReturnType<ToolFinder>
  }
}

function toolCall(span: Span, end: number, findTool: ToolFinder): Details {
  const { input, output } = findTool(span)
  const summary = [duration(end - span.start), clip(asText(input), INPUT_CHARS)].filter(Boolean).join(' · ')
  const sections = { Input: asText(input, 2), Output: asText(output, 2) }
  return { kind: 'tool', title: span.name ?? 'tool', summary, sections }
}

function retry({ content }: Frame<'RESET'>, start: number): Details & { start: number } {
  const { reason = 'reset', error, delayMs } = content
  const wait = typeof delayMs === 'number' ? delayMs : 0
  const summary = [wait > 0 && `waits ${duration(wait)}`, asText(error?.message)].filter(Boolean).join(' · ')
  const sections = { RESET: asText(content, 2) }
  return { kind: 'retry', start, end: start + wait, title: asText(reason), summary, sections }
}

function ending({ type, content }: Frame<'END' | 'ERROR' | 'ABORT'>): Details {
  const failure = type === 'ERROR' ? content : type === 'ABORT' ? content.error : undefined
  const status = failure ? 'failed' : type === 'ABORT' ? 'cancelled' : undefined
  const summary = `${type} · ${asText(failure?.message ?? (content as { reason?: string }).reason)}`
  return { kind: 'end', title: 'end', summary, status, sections: { [type]: asText(content, 2) } }
}
