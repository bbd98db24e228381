/** Model calls and retries as steps. */
import { isProvisional, isTerminal, usageOf } from '../frames/guards.ts'
import type { ErrorContent, Frame } from '../frames/types.ts'
import { addUsage, type Usage } from '../frames/usage.ts'
import type { Moment, Sighting, Span } from './trace-file.ts'
import type { Step } from './view.ts'
import { asText, duration, joinFacts, tokens } from './format.ts'
import { wordsOf } from './words.ts'

/** One request to a model. A span holds several where `retry` or `fallback` stands inside the layer that wrote it. */
interface Attempt {
  start: Moment
  frames: Sighting[]
  /** The RESET that says that it failed. */
  retraction?: Sighting & { frame: Frame<'RESET'> }
}

export function sumUsage(all: (Usage | undefined)[]): Usage | undefined {
  return all.some(Boolean) ? all.reduce<Usage>(addUsage, { inputTokens: 0, outputTokens: 0 }) : undefined
}

/** Whether a RESET retracts a failed attempt. Others, such as a hook's, only make room for other words. */
export function isFailure(frame: Frame): frame is Frame<'RESET'> {
  return (
    frame.type === 'RESET' &&
    (frame.content.error ?? frame.content.attempt ?? frame.content.reason === 'retry') !== false
  )
}

/** Whether another attempt follows this RESET. A layer that gives up says so in the frame after it. */
export function isRetried({ content }: Frame<'RESET'>, next: Frame | undefined): boolean {
  if (next?.type === 'ERROR') return content.attempt === undefined || next.content.attempts !== content.attempt
  return next?.type !== 'END'
}

function delayOf({ content }: Frame<'RESET'>): number {
  return typeof content.delayMs === 'number' ? content.delayMs : 0
}

function attemptsOf({ opened, frames, cancelled }: Span, end: number): Attempt[] {
  const attempts: Attempt[] = [{ start: opened, frames: [] }]
  for (const [index, each] of frames.entries()) {
    const { frame, at, order } = each
    const attempt = attempts.at(-1)!
    attempt.frames.push(each)
    if (!isFailure(frame)) continue
    attempt.retraction = { ...each, frame }
    const next = frames[index + 1]
    const start = at + delayOf(frame)
    const endedInWait = (!next || next.frame.type === 'ABORT') && (cancelled?.at ?? end) <= start
    if (endedInWait || !isRetried(frame, next?.frame)) break
    attempts.push({ start: { at: Math.min(start, next?.at ?? start), order: order + 0.5 }, frames: [] })
  }
  return attempts
}

/** `traceEnd` is when the trace ends, and so does a span that never closed. */
export function modelSteps(span: Span, call: number | undefined, traceEnd: number): Step[] {
  const spanEnd = span.closed?.at ?? traceEnd
  let name = span.name
  return attemptsOf(span, spanEnd).map(({ start, frames, retraction }): Step => {
    const end = retraction?.at ?? spanEnd
    const step = frames.findLast(({ frame }) => frame.type === 'STEP')?.frame as Frame<'STEP'> | undefined
    const last = frames.findLast(
      ({ frame }) => frame.type === 'STEP' || isTerminal(frame) || isProvisional(frame),
    )?.frame
    const error: Partial<ErrorContent> | undefined = retraction
      ? (retraction.frame.content.error ?? {})
      : (errorIn(last) ?? (span.status === 'failed' ? { message: span.error } : undefined))
    const isWhole = !error && (last?.type === 'END' || last?.type === 'STEP')
    const firstToken = frames.find(({ frame }) => isProvisional(frame))?.at
    const usage = sumUsage(frames.map(({ frame }) => usageOf(frame)))
    const title = asText(step?.content.model ?? name ?? error?.source ?? 'model')
    // The layer knows the name of the first model alone.
    if (retraction?.frame.content.reason === 'fallback') name = undefined
    const reply = frames.slice(frames.findLastIndex(({ frame }) => frame.type === 'RESET' && !isFailure(frame)) + 1)
    return {
      kind: 'model',
      lane: span.lane,
      start: start.at,
      order: start.order,
      end,
      firstToken,
      status: isWhole ? undefined : error ? 'failed' : (span.closed ?? span.cancelled) ? 'cancelled' : 'unfinished',
      title,
      summary: joinFacts(
        duration(end - start.at),
        firstToken !== undefined && `first token ${duration(firstToken - start.at)}`,
        usage && `tokens ${tokens(usage)}`,
        asText(isWhole ? last.content.reason : error?.kind),
      ),
      call,
      request: span.requests.findLast(({ order }) => order < (retraction?.order ?? Infinity))?.index,
      sections: {
        Error: asText(error?.message),
        Reply: wordsOf(reply),
        'Response id': asText(step?.content.responseId),
        Request: asText(span.request, 2),
      },
    }
  })
}

export function errorIn(frame: Frame | undefined): ErrorContent | undefined {
  return frame?.type === 'ERROR' ? frame.content : frame?.type === 'ABORT' ? frame.content.error : undefined
}

export function retryStep(frame: Frame<'RESET'>, { at, order }: Moment, lane: string): Step {
  const { reason = 'reset', error } = frame.content
  const wait = delayOf(frame)
  const summary = joinFacts(wait > 0 && `waits ${duration(wait)}`, asText(error?.message))
  const sections = { RESET: asText(frame.content, 2) }
  return { kind: 'retry', lane, start: at, end: at + wait, order, title: asText(reason), summary, sections }
}
