/** A run as a client sees it. */
import { followText } from '../core/follow-text.ts'
import type { Supervised } from '../core/supervise.ts'
import { isEvent, isPrivateEvent } from '../frames/events.ts'
import { forward } from '../core/request.ts'
import { isReplyEvent } from '../frames/extras.ts'
import { end, error, event, step, toolCall } from '../frames/factories.ts'
import { endsOutput, isToolCall, isToolResult, usageOf } from '../frames/guards.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { PendingCall, ToolSpec } from '../frames/params.ts'
import type { ErrorContent, Frame, FrameInput, Frames } from '../frames/types.ts'
import { DONE, iteratorOf } from '../streams/abortable.ts'
import { clientError, toClientError } from './errors.ts'

const STUCK = clientError(
  500,
  'agent_waiting',
  'The agent waits for an approval or a result that this client cannot give.',
)
export const RETRACTED = clientError(502, 'interrupted', 'The answer was interrupted after it had begun.', {
  retryable: true,
})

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

const LIMIT_NOTICES = new Map([
  ['max_iterations', 'The agent stopped at its limit of steps before it had finished.'],
  ['budget', 'The agent stopped at its budget before it had finished.'],
])

/** Words for a run that a limit of the agent's cut short. Many clients show an answer and never look at its reason. */
export function limitNotice({ content }: Frame<'END'>): string | undefined {
  return LIMIT_NOTICES.get(content?.reason)
}

/**
 * Leaves out private events and the cited words that a stage took out of the text, and puts the server's words in place
 * of each error's. It ends with one terminal.
 */
export async function* withoutInternals(frames: FrameInput): AsyncGenerator<Frame> {
  const words = followText()
  for await (const frame of terminated(frames)) {
    const shown = isPrivateEvent(frame) ? usageAlone(frame) : words.write(frame)
    if (shown) yield* shown.map(censor)
    else yield censor(frame)
  }
}

function usageAlone(frame: Frame): Frame[] {
  const usage = usageOf(frame)
  return usage ? [event('usage', undefined, usage)] : []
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
  return frame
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
    } else yield* usageAlone(frame)
  }
}

function isAnswer(frame: Frame): boolean {
  if (isEvent(frame, 'reply.citation') || isEvent(frame, 'reply.file')) return true
  const { type, content } = frame
  if (type === 'EVENT') return content.lasting !== undefined
  return type === 'MESSAGE' ? content.role === 'user' : ['TEXT', 'RESET', 'ERROR', 'ABORT'].includes(type)
}

export interface RetractionOptions {
  /** Holds each model call's output until it is complete, so that a retry is never seen. Off by default. */
  buffer?: boolean
}

/**
 * For protocols that cannot retract. Calls wait for their STEP, and a RESET of text that has gone out
 * ends the run with an error. A failure always ends as ERROR, so ABORT means a cancel.
 * Unlike `committed()`, the buffer drops the text of a call that failed, so the failure can still be a status.
 */
export async function* irrevocable(frames: FrameInput, { buffer }: RetractionOptions): AsyncGenerator<Frame> {
  let held: Frame[] = []
  let hasShown = false
  let ending: Frame[] = []
  for await (const frame of withoutInternals(frames)) {
    if (frame.type === 'TEXT' || frame.type === 'REASONING') {
      if (frame.content.text === '') continue
      hasShown = !buffer
      if (buffer) held.push(frame)
      else yield frame
    } else if (isReplyEvent(frame) && !hasShown) held.push(frame)
    else if (frame.type === 'TOOL' && frame.content.phase !== 'result') {
      if (frame.content.phase === 'call') held.push(frame)
    } else if (frame.type === 'RESET' && hasShown) {
      // The text that went out was the model's thoughts, and the same reply goes on.
      if (frame.content.reason === 'thinking') continue
      ending = [error(RETRACTED)]
      break
    } else if (frame.type === 'ERROR' || frame.type === 'ABORT') {
      const failure = failureOf(frame)
      ending = failure ? [error(failure)] : [...held.filter(({ type }) => type !== 'TOOL'), frame]
    } else {
      if (frame.type === 'RESET') held = []
      else if (endsOutput(frame)) {
        yield* held.splice(0)
        hasShown = false
      }
      yield frame
    }
  }
  yield* ending
}

/**
 * For a reader that gives up at a RESET which it cannot show. The run then ends with the error of the failed
 * attempt, since a reader that only left would make it look as if a person had stopped it.
 */
export function failingAtReset(frames: FrameInput): Frames {
  const run: AsyncIterator<Frame> & Partial<Pick<Supervised, 'end'>> = iteratorOf(frames)
  let last: Frame | undefined
  const iterator: AsyncIterator<Frame> = {
    async next() {
      last = undefined
      const next = await run.next()
      last = next.value
      return next
    },
    async return() {
      if (last?.type === 'RESET') run.end?.(error(last.content?.error ?? RETRACTED))
      return (await run.return?.()) ?? DONE
    },
  }
  return { [Symbol.asyncIterator]: () => iterator }
}
