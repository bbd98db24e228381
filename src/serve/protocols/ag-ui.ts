/** AG-UI: a RunAgentInput in, events out. */
import { randomUUID } from 'node:crypto'
import type { ContentBlock } from '../../frames/messages.ts'
import type { Frame, FrameInput, Frames } from '../../frames/types.ts'
import { list, object, oneOf, optional, string, type Fields } from '../fields.ts'
import { readTool } from '../settings.ts'
import { toSseResponse } from '../sse.ts'
import { convertedStream } from '../streams.ts'
import { irrevocable, limitNotice, type RetractionOptions } from '../views.ts'
import { readChatMessage } from './chat.ts'
import { readMedia, readText, toRequest, type Turn } from './conversation.ts'
import type { HttpCall } from './protocol.ts'
import { outputText, spans } from './spans.ts'

export interface AgUiEvent {
  type: string
  [field: string]: unknown
}

export interface AgUiOptions extends RetractionOptions {
  /** Those of the client's input. Random by default. */
  threadId?: string
  runId?: string
}

/** A run as AG-UI events, its tool calls, reasoning and events included. */
export function toAgUiEvents(frames: FrameInput, options: AgUiOptions = {}): ReadableStream<AgUiEvent> {
  const { threadId = randomUUID(), runId = randomUUID() } = options
  return convertedStream(frames, (source) => events(irrevocable(source, options), { threadId, runId }))
}

async function* events(frames: Frames, ids: object): AsyncGenerator<AgUiEvent> {
  /** The message that the calls of this step belong to. */
  let parent: string | undefined
  yield { type: 'RUN_STARTED', ...ids }
  for await (const item of spans(frames)) {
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
        yield* toolEvents(item.content, item.content.phase === 'call' ? (parent ??= randomUUID()) : randomUUID())
        break
      case 'STEP':
        parent = undefined
        break
      case 'EVENT':
        yield { type: 'CUSTOM', name: item.content.name, value: item.content.data ?? null }
        break
      case 'END': {
        const message = limitNotice(item)
        if (message) yield { type: 'RUN_ERROR', message, code: item.content.reason }
        else yield { type: 'RUN_FINISHED', ...ids, ...outcomeOf(item) }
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

function outcomeOf({ content }: Frame<'END'>): object {
  const interrupts = (content?.pending ?? [])
    .filter(({ awaiting }) => awaiting === 'approval')
    .map(({ id }) => ({ id, reason: 'tool_call', toolCallId: id }))
  return interrupts.length > 0
    ? { outcome: { type: 'interrupt', interrupts } }
    : { result: content?.output ?? undefined }
}

export function readAgUiCall(body: Fields): HttpCall {
  const context = list(body.context ?? [], 'context', readContext)
  const { messages, params } = toRequest([...list(body.messages, 'messages', readMessage).flat(), ...context])
  const tools = list(body.tools ?? [], 'tools', (tool, path) => readTool(tool, path, 'parameters'))
  const ids = { threadId: optional(body.threadId, 'threadId', string), runId: optional(body.runId, 'runId', string) }
  return {
    request: { messages, params: { ...params, tools } },
    respond: (frames, { buffer, clock }) => toSseResponse(toAgUiEvents(frames, { buffer, ...ids }), { clock }),
  }
}

function readContext(value: unknown, path: string): Turn {
  const item = object(value, path)
  const text = `${string(item.description, `${path}.description`)}: ${string(item.value, `${path}.value`)}`
  return { role: 'system', text }
}

/** But for its attachments and the spelling of two fields, a message is one of Chat Completions. */
function readMessage(value: unknown, path: string): Turn[] {
  const { role, content, toolCalls, toolCallId, error } = object(value, path)
  if (role === 'reasoning' || role === 'activity') return []
  if (role === 'user' && Array.isArray(content)) {
    return [{ role, content: list(content, `${path}.content`, readPart).flat() }]
  }
  const turn = readChatMessage({ role, content, tool_calls: toolCalls, tool_call_id: toolCallId }, path)
  return [turn.role === 'tool' && error ? { ...turn, output: turn.output || outputText(error), isError: true } : turn]
}

function readPart(value: unknown, path: string): ContentBlock[] {
  const part = object(value, path)
  const type = oneOf(part.type, `${path}.type`, ['text', 'image', 'document', 'audio', 'video'])
  if (type === 'text') return readText(part.text, `${path}.text`)
  const at = `${path}.source`
  const source = object(part.source, at)
  if (oneOf(source.type, `${at}.type`, ['url', 'data']) === 'url') return [readMedia(type, source.value, `${at}.value`)]
  return [{ type, mediaType: string(source.mimeType, `${at}.mimeType`), data: string(source.value, `${at}.value`) }]
}
