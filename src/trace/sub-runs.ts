/** What the events in a parent's lane tell of a sub-agent's run. */
import type { SubAgentEvent } from '../core/sub-agent-events.ts'
import { isProvisional, isTerminal, usageOf } from '../frames/guards.ts'
import type { Moment, Sighting, Span } from './trace-file.ts'

/** The frame as the sub-agent gave it. Its id is made up, and is unlike any in the file. */
export function unwrap(event: Sighting): Sighting {
  const { type, content } = event.frame as SubAgentEvent
  const { path, frame, withheld } = content.data as typeof content.data & { withheld?: number }
  const own = { ...event, id: -event.order }
  if (path.length <= 1) return { ...own, frame, withheld }
  return { ...own, frame: { type, content: { ...content, data: { ...content.data, path: path.slice(1) } } } }
}

/** The same for a run wherever it is seen, however its words were changed on the way. */
export function outlineOfRun(frames: Sighting[]): string {
  const turns = frames.filter(({ frame }) => frame.type === 'STEP' || frame.type === 'RESET' || isTerminal(frame))
  return JSON.stringify(turns.map(({ frame }) => [frame.type, usageOf(frame)]))
}

/** The model calls of a sub-agent that has no trace of its own. Each is taken to begin at the frame before its first. */
export function modelSpansOf(frames: Sighting[]): Span[] {
  const spans: Span[] = []
  let open: Span | undefined

  function begin(opened: Moment): Span {
    const lists = { frames: [], requests: [], rewrites: [], waits: [] }
    return spans[spans.push({ id: NaN, run: NaN, kind: 'model', lane: 'model', opened, ...lists }) - 1]!
  }

  frames.forEach((each, index) => {
    const { frame, at, order } = each
    const before = frames[index - 1]
    const isModels = isProvisional(frame) || ['STEP', 'RESET', 'ERROR'].includes(frame.type)
    if (!isModels && !(open && isTerminal(frame))) return
    open ??= begin({ at: before?.at ?? at, order })
    open.frames.push(each)
    if (frame.type !== 'STEP' && !isTerminal(frame)) return
    open.closed = each
    open = undefined
  })
  return spans
}
