/** A run as a client sees it. */
import { forward } from '../core/request.ts'
import { abort, end, error, event, step, toolCall } from '../frames/factories.ts'
import { isFrame, isToolCall, isToolResult, usageOf } from '../frames/guards.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { PendingCall, ToolSpec } from '../frames/params.ts'
import type { ErrorContent, Frame, FrameInput, Terminal } from '../frames/types.ts'
import { committed } from '../stages/committed.ts'
import { clientError, toClientError } from './errors.ts'

const STUCK = clientError(
  500,
  'agent_waiting',
  'The agent waits for an approval or a result that this client cannot give.',
)
const RETRACTED = clientError(502, 'interrupted', 'The answer was interrupted after it had begun.', { retryable: true })

export function failureOf({ type, content }: Frame): ErrorContent | undefined {
  return type === 'ERROR' ? content : type === 'ABORT' ? content?.error : undefined
}

/** Why a run ended, in the four kinds that every protocol has. Any other reason is a guard's or a limit's. */
export function finishOf({ content }: Frame<'END'>): 'stop' | 'calls' | 'limit' | 'filter' {
  const reason = content?.reason ?? 'end'
  if (content?.pending?.length) return 'calls'
  if (reason === 'end' || reason === 'tool_use') return 'stop'
  return reason === 'refusal' || reason === 'blocked' ? 'filter' : 'limit'
}

/** Puts the server's words in place of each error's own. It ends with exactly one terminal. */
export async function* withoutInternals(frames: FrameInput): AsyncGenerator<Frame> {
  for await (const frame of terminated(frames)) yield censor(frame)
}

async function* terminated(frames: FrameInput): AsyncGenerator<Frame> {
  yield yield* forward(frames)
}

function censor(frame: Frame): Frame {
  if (frame.type === 'ERROR') return error(toClientError(frame.content))
  if ((frame.type === 'ABORT' || frame.type === 'RESET') && frame.content?.error) {
    const told = toClientError(frame.content.error)
    const reason = frame.type === 'ABORT' ? told.message : frame.content.reason
    return { type: frame.type, content: { ...frame.content, reason, error: told } }
  }
  if (frame.type === 'END' && frame.content?.detail !== undefined && finishOf(frame) !== 'filter') {
    const { detail: _, ...content } = frame.content // It may quote a failure that the run recovered from.
    return { type: 'END', content }
  }
  if (frame.type !== 'EVENT') return frame
  const { name, data, usage } = frame.content
  // A diagnostic holds a whole request, the system prompt included.
  if (name === 'diagnostic' || name.endsWith('.error')) return event(name, undefined, usage)
  const nested = (data as { frame?: unknown } | null | undefined)?.frame
  return isFrame(nested) ? event(name, { ...(data as object), frame: censor(nested) }, usage) : frame
}

/**
 * Leaves out the agent's own calls and results, its reasoning and its events. A call is the client's only
 * if the run ends with it open, since the agent may have a tool of the same name, so its STEP waits till then.
 */
export async function* withoutWork(frames: FrameInput, clientTools: readonly ToolSpec[] = []): AsyncGenerator<Frame> {
  const declared = new Set(clientTools.map(({ name }) => name))
  const open = new Map<string, ToolCall>()
  let held: Frame[] = []

  function* finish({ reason, pending, ...rest }: Frame<'END'>['content']): Generator<Frame> {
    const left = pending ?? [...open.values()].map((call): PendingCall => ({ ...call, awaiting: 'result' }))
    if (left.some(({ name, awaiting, children }) => !declared.has(name) || awaiting !== 'result' || children)) {
      return yield* [...held, error({ ...STUCK, ...(rest.usage && { usage: rest.usage }) })]
    }
    const calls = left.map(({ id, name, input }) => open.get(id) ?? { id, name, input })
    yield* calls.filter(({ id }) => open.has(id)).map(toolCall)
    yield* held
    const shown = calls.map((call): PendingCall => ({ ...call, awaiting: 'result' }))
    yield end(reason, { ...rest, ...(shown.length > 0 && { pending: shown }) })
  }

  for await (const frame of frames) {
    if (isToolCall(frame)) {
      const { phase: _, ...call } = frame.content
      if (declared.has(call.name)) open.set(call.id, call)
    } else if (isToolResult(frame)) open.delete(frame.content.id)
    else if (frame.type === 'END') yield* finish(frame.content ?? { reason: 'end' })
    else if (frame.type === 'STEP') {
      const { reason, model: _, provider: __, ...rest } = frame.content
      yield* held
      held = [step(reason, rest)]
      if (open.size === 0) yield held.pop()!
    } else if (isAnswer(frame)) {
      if (frame.type === 'RESET') open.clear()
      if (held.length > 0) yield held.pop()!
      yield frame
    } else if (usageOf(frame)) yield event('usage', undefined, usageOf(frame))
  }
}

function isAnswer({ type, content }: Frame): boolean {
  return type === 'MESSAGE' ? content.role === 'user' : ['TEXT', 'RESET', 'ERROR', 'ABORT'].includes(type)
}

export interface RetractionOptions {
  /** Holds each model call's output until it is complete, so that a retry is never seen. Off by default. */
  buffer?: boolean
}

/**
 * For protocols that cannot retract. Calls wait for their STEP, and a RESET of text that has gone out
 * ends the run with an error. A failure always ends as ERROR, so ABORT means a cancel.
 */
export async function* irrevocable(frames: FrameInput, { buffer }: RetractionOptions): AsyncGenerator<Frame> {
  let calls: Frame[] = []
  let hasShown = false
  let terminal: Terminal = abort()
  for await (const frame of withoutInternals(buffer ? committed()(frames) : frames)) {
    if (frame.type === 'TEXT' || frame.type === 'REASONING') {
      if (frame.content.text === '') continue
      hasShown = true
    } else if (frame.type === 'TOOL' && frame.content.phase !== 'result') {
      if (frame.content.phase === 'call') calls.push(frame)
      continue
    } else if (frame.type === 'RESET') {
      terminal = error(RETRACTED)
      if (hasShown) break
      calls = []
    } else if (frame.type === 'ERROR' || frame.type === 'ABORT') {
      const failure = failureOf(frame)
      terminal = failure ? error(failure) : frame
      break
    } else if (['STEP', 'TOOL', 'MESSAGE', 'END'].includes(frame.type)) {
      yield* calls.splice(0)
      hasShown = false
      if (frame.type === 'END') return yield frame
    }
    yield frame
  }
  yield terminal
}
