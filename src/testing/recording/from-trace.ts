/** A trace that was captured, as the exchanges of a recording. */
import { readFileSync, statSync } from 'node:fs'
import { crashed } from '../../frames/errors.ts'
import { end } from '../../frames/factories.ts'
import { isToolCall, isToolResult } from '../../frames/guards.ts'
import type { Message } from '../../frames/messages.ts'
import type { Params } from '../../frames/params.ts'
import type { Frame } from '../../frames/types.ts'
import { headerOf } from '../../storage/json-lines.ts'
import { messagesOf, type Sent } from '../../trace/sent.ts'
import { modelCalls, readTrace, TRACE, type Seen, type Span } from '../../trace/trace-file.ts'
import type { Keeper } from './keeper.ts'
import type { Exchange } from './tape.ts'

export function isTrace(path: string): boolean {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false
  return readFileSync(path)
    .subarray(0, 100)
    .includes(JSON.stringify(headerOf(TRACE).format))
}

/** `liveFrom` is a model call's number in the inspector. With it, the exchanges say which side of that call they are on. */
export function exchangesOf(
  path: string,
  keeper: Keeper,
  { run, liveFrom }: { run?: number; liveFrom?: number },
): { exchanges: Exchange[]; messages: Message[] } {
  const { spans, parts, requests } = readTrace(path)
  const calls = modelCalls(spans)
  if (calls.length === 0) throw new Error(`${path} has no model call to replay`)
  if (calls.some(({ request }) => request) || parts.some(({ outline }) => outline)) {
    throw new Error(
      `${path} does not hold the requests. To replay a run, trace it with capture: true, or with --capture`,
    )
  }
  const runs = new Set([run])
  for (const span of spans) if (span.parent && runs.has(span.parent.run)) runs.add(span.run)
  const isChosen = (span: Span): boolean => run === undefined || runs.has(span.run)
  if (!calls.some(isChosen)) throw new RangeError(`${path} has no run ${run} with a model call`)

  const cut = liveFrom === undefined ? undefined : calls[liveFrom - 1]
  if (liveFrom !== undefined && !cut)
    throw new RangeError(`${path} has no model call ${liveFrom}. Its last is ${calls.length}`)
  // A sub-agent's call can only go live if the tool calls around it run.
  const around = new Set<Span>()
  for (let inner = cut; inner; inner = spans.find(({ id }) => id === inner!.parent?.span)) around.add(inner)

  const valueOf = (id: number): object => parts[id]!.value
  const messagesIn = (sent: Sent): Message[] => messagesOf(sent, requests).map(valueOf) as Message[]

  function placeOf(span: Span): Pick<Exchange, 'began' | 'side'> {
    const isLive = cut && (span.id >= cut.id || around.has(span))
    return { began: span.id, ...(cut && { side: isLive ? 'live' : span.run === cut.run ? 'needed' : 'earlier' }) }
  }

  function modelExchanges(span: Span): Exchange[] {
    const info = span.name === undefined ? undefined : { model: span.name, provider: span.provider! }
    return (span.replies ?? [span.frames]).flatMap((reply, at) => {
      const sent = requests[span.requests[at]?.index ?? -1]
      if (!sent) return []
      const tools = sent.tools.length > 0 ? sent.tools.map(valueOf) : undefined
      const params = { ...valueOf(sent.settings), ...valueOf(sent.system), tools } as Params
      const question = keeper.modelCall({ messages: messagesIn(sent), params }, info)
      return { ...question, ...placeOf(span), frames: replyOf(span, reply) }
    })
  }

  function toolExchange(span: Span): Exchange[] {
    const frames = span.frames.map(({ frame }) => frame)
    const [call, result] = [frames.find(isToolCall)?.content, frames.find(isToolResult)?.content]
    const failure = span.error === undefined ? undefined : { output: span.error, isError: true }
    const answer =
      result && !(span.cancelled && result.isError) ? { output: result.output, isError: result.isError } : failure
    const outcome = span.pending ? { pending: span.pending } : answer
    return call && (outcome ?? around.has(span)) ? [{ ...keeper.toolCall(call), ...placeOf(span), outcome }] : []
  }

  const tools = spans.filter(({ kind }) => kind === 'tool')
  const first = calls.find((span) => isChosen(span) && !span.side && span.requests.length > 0)
  return {
    exchanges: [...calls.filter(isChosen).flatMap(modelExchanges), ...tools.filter(isChosen).flatMap(toolExchange)],
    messages: first ? messagesIn(requests[first.requests[0]!.index]!) : [],
  }
}

function replyOf({ cancelled, status, error }: Span, seen: Seen[]): Frame[] {
  const frames = seen.flatMap(({ frame, withheld }) =>
    withheld !== undefined || (cancelled && frame.type === 'ABORT') ? [] : frame,
  )
  const last = frames.at(-1)
  if (status === 'failed') return [...frames, crashed(new Error(error))]
  // A stage that throws at the STEP leaves the model's END unread.
  return last?.type === 'STEP' ? [...frames, end(last.content.reason)] : frames
}
