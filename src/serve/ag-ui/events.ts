/** A run as AG-UI events. */
import type { Frame, FrameInput, Frames } from '../../frames/types.ts'
import { outputText, spans } from '../protocols/spans.ts'
import { approvalIdOf, callsInside } from '../replies.ts'
import { failingAtReset, irrevocable, limitNotice, type RetractionOptions } from '../views.ts'
import { convertedStream } from '../web-streams.ts'

export interface AgUiEvent {
  type: string
  [field: string]: unknown
}

export interface AgUiOptions extends RetractionOptions {
  /** Those of the client's input. Random by default. */
  threadId?: string
  runId?: string
}

/** The `payload` that resumes an interrupt. */
const APPROVAL_SCHEMA = {
  type: 'object',
  properties: { approved: { type: 'boolean' }, reason: { type: 'string' } },
  required: ['approved'],
}

/** A run as AG-UI events, its tool calls, reasoning and events included. Cancelling the stream stops the run. */
export function toAgUiEvents(frames: FrameInput, options: AgUiOptions = {}): ReadableStream<AgUiEvent> {
  return convertedStream(failingAtReset(frames), (source) => agUiEvents(source, options))
}

/** `id` names the run's messages and interrupts. Without it, an interrupt has the id of its call. */
export async function* agUiEvents(frames: Frames, options: AgUiOptions, id?: string): AsyncGenerator<AgUiEvent> {
  const { threadId = crypto.randomUUID(), runId = crypto.randomUUID() } = options
  const ids = { threadId, runId }
  const prefix = id ?? crypto.randomUUID()
  let count = 0
  const nextId = (): string => `${prefix}-tool-${++count}`
  /** The message that the calls of this step belong to. */
  let parent: string | undefined
  yield { type: 'RUN_STARTED', ...ids }
  for await (const item of spans(irrevocable(frames, options), prefix)) {
    switch (item.type) {
      case 'start':
        if (item.kind === 'text') yield { type: 'TEXT_MESSAGE_START', messageId: (parent = item.id), role: 'assistant' }
        else {
          yield { type: 'REASONING_START', messageId: item.id }
          yield { type: 'REASONING_MESSAGE_START', messageId: item.id, role: 'reasoning' }
        }
        break
      case 'delta':
        yield { type: `${item.kind.toUpperCase()}_MESSAGE_CONTENT`, messageId: item.id, delta: item.text }
        break
      case 'end':
        yield { type: `${item.kind.toUpperCase()}_MESSAGE_END`, messageId: item.id }
        if (item.kind === 'reasoning') yield { type: 'REASONING_END', messageId: item.id }
        break
      case 'TOOL':
        yield* toolEvents(item.content, item.content.phase === 'call' ? (parent ??= nextId()) : nextId())
        break
      case 'STEP':
        parent = undefined
        break
      case 'EVENT':
        if (item.content.name !== 'usage')
          yield { type: 'CUSTOM', name: item.content.name, value: item.content.data ?? null }
        break
      case 'END': {
        const message = limitNotice(item)
        if (message) yield { type: 'RUN_ERROR', message, code: item.content.reason }
        else yield { type: 'RUN_FINISHED', ...ids, ...outcomeOf(item, id) }
        break
      }
      case 'ABORT':
        yield { type: 'RUN_FINISHED', ...ids, outcome: { type: 'cancelled' } }
        break
      case 'ERROR':
        yield { type: 'RUN_ERROR', message: item.content.message, code: item.content.kind }
        break
      default:
    }
  }
}

function* toolEvents(content: Frame<'TOOL'>['content'], messageId: string): Generator<AgUiEvent> {
  const toolCallId = content.id
  if (content.phase === 'result') {
    yield { type: 'TOOL_CALL_RESULT', messageId, toolCallId, role: 'tool', content: outputText(content.output) }
  } else if (content.phase === 'call') {
    yield { type: 'TOOL_CALL_START', toolCallId, toolCallName: content.name, parentMessageId: messageId }
    yield { type: 'TOOL_CALL_ARGS', toolCallId, delta: JSON.stringify(content.input ?? {}) }
    yield { type: 'TOOL_CALL_END', toolCallId }
  }
}

export function outcomeOf({ content }: Frame<'END'>, id: string | undefined): object {
  const interrupts = (content?.pending ?? []).flatMap((call, at) => {
    if (call.awaiting !== 'approval') return []
    const metadata = callsInside(call)
    const asked = id !== undefined && { id: approvalIdOf(id, at), responseSchema: APPROVAL_SCHEMA }
    return [{ id: call.id, reason: 'tool_call', toolCallId: call.id, ...asked, ...(metadata && { metadata }) }]
  })
  return interrupts.length > 0
    ? { outcome: { type: 'interrupt', interrupts } }
    : { result: content?.output ?? undefined }
}
