/** The AI SDK's UI messages, as `useChat` sends and reads them. */
import { textOf, type AssistantBlock, type ContentBlock } from '../../frames/messages.ts'
import type { Frame, FrameInput, Frames } from '../../frames/types.ts'
import { list, name, object, oneOf, string, type Fields } from '../fields.ts'
import { toSseResponse } from '../sse.ts'
import { convertedStream } from '../streams.ts'
import { finishOf, irrevocable, type RetractionOptions } from '../views.ts'
import { readMedia, readText, toRequest, type Turn } from './conversation.ts'
import type { HttpCall } from './protocol.ts'
import { outputText, spans, type Span } from './spans.ts'

export type UIMessageChunk =
  | { type: 'start' }
  | { type: 'start-step' }
  | { type: 'finish-step' }
  | { type: `${Span['kind']}-${'start' | 'end'}`; id: string }
  | { type: `${Span['kind']}-delta`; id: string; delta: string }
  | { type: 'tool-input-available'; toolCallId: string; toolName: string; input: unknown; providerExecuted: boolean }
  | { type: 'tool-output-available'; toolCallId: string; output: unknown }
  | { type: 'tool-output-error'; toolCallId: string; errorText: string }
  | { type: 'tool-approval-request'; toolCallId: string; approvalId: string }
  | { type: `data-${string}`; data: unknown; transient: true }
  | { type: 'finish'; finishReason: (typeof FINISH_REASONS)[keyof typeof FINISH_REASONS] }
  | { type: 'error'; errorText: string }
  | { type: 'abort' }

const FINISH_REASONS = { stop: 'stop', calls: 'tool-calls', limit: 'length', filter: 'content-filter' } as const

/** A run as the chunks of one UI message, its tool calls, reasoning and events included. */
export function toUIMessageStream(frames: FrameInput, options: RetractionOptions = {}): ReadableStream<UIMessageChunk> {
  return convertedStream(frames, (source) => chunks(irrevocable(source, options)))
}

async function* chunks(frames: Frames): AsyncGenerator<UIMessageChunk> {
  const called = new Set<string>()
  // A step takes in the results of its calls, so it lasts until the next one begins.
  let step: 'none' | 'open' | 'complete' = 'none'
  yield { type: 'start' }
  for await (const item of spans(frames)) {
    if (step !== 'open' && (item.type === 'start' || (item.type === 'TOOL' && item.content.phase === 'call'))) {
      if (step === 'complete') yield { type: 'finish-step' }
      yield { type: 'start-step' }
      step = 'open'
    }
    switch (item.type) {
      case 'start':
      case 'end':
        yield { type: `${item.kind}-${item.type}`, id: item.id }
        break
      case 'delta':
        yield { type: `${item.kind}-delta`, id: item.id, delta: item.text }
        break
      case 'TOOL':
        yield* toolChunks(item.content, called)
        break
      case 'STEP':
        if (step === 'open') step = 'complete'
        break
      case 'EVENT':
        yield { type: `data-${item.content.name}`, data: item.content.data ?? null, transient: true }
        break
      case 'END':
        yield* pendingChunks(item)
        if (step !== 'none') yield { type: 'finish-step' }
        yield { type: 'finish', finishReason: FINISH_REASONS[finishOf(item)] }
        break
      case 'ERROR':
        yield { type: 'error', errorText: item.content.message }
        break
      case 'ABORT':
        yield { type: 'abort' }
        break
      default:
    }
  }
}

/** `providerExecuted` keeps the page's `onToolCall` away from a call that the agent runs itself. */
function* toolChunks(content: Frame<'TOOL'>['content'], called: Set<string>): Generator<UIMessageChunk> {
  const { id: toolCallId, name: toolName } = content
  if (!called.has(toolCallId)) {
    // A resumed run begins with the result of an earlier run's call, and the reader refuses a result without a call.
    const input = content.phase === 'call' ? content.input : {}
    yield { type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: true }
    called.add(toolCallId)
  }
  if (content.phase !== 'result') return
  if (content.isError) yield { type: 'tool-output-error', toolCallId, errorText: outputText(content.output) }
  else yield { type: 'tool-output-available', toolCallId, output: content.output }
}

function* pendingChunks({ content }: Frame<'END'>): Generator<UIMessageChunk> {
  for (const { id: toolCallId, name: toolName, input, awaiting } of content?.pending ?? []) {
    yield { type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: awaiting !== 'result' }
    if (awaiting === 'approval') yield { type: 'tool-approval-request', toolCallId, approvalId: toolCallId }
  }
}

export function readUICall(body: Fields): HttpCall {
  const headers = { 'x-vercel-ai-ui-message-stream': 'v1' }
  return {
    request: toRequest(list(body.messages, 'messages', readMessage).flat()),
    respond: (frames, { buffer, clock }) =>
      toSseResponse(toUIMessageStream(frames, { buffer }), { headers, done: true, clock }),
  }
}

function readMessage(value: unknown, path: string): Turn[] {
  const message = object(value, path)
  const role = oneOf(message.role, `${path}.role`, ['system', 'user', 'assistant'])
  if (role === 'assistant') return readSteps(message.parts, `${path}.parts`)
  const content = list(message.parts, `${path}.parts`, readUserPart).flat()
  return [role === 'user' ? { role, content } : { role, text: textOf({ content }) }]
}

function readUserPart(value: unknown, path: string): ContentBlock[] {
  const part = object(value, path)
  if (part.type === 'text') return readText(part.text, `${path}.text`)
  if (part.type !== 'file') return []
  const mediaType = string(part.mediaType, `${path}.mediaType`)
  return [{ ...readMedia(mediaType.startsWith('image/') ? 'image' : 'document', part.url, `${path}.url`), mediaType }]
}

/** One UI message holds all the steps of a run. A call that never got a result is left out. */
function readSteps(parts: unknown, path: string): Turn[] {
  let content: AssistantBlock[] = []
  const turns: Turn[] = [{ role: 'assistant', content }]
  list(parts, path, (value, at) => {
    const part = object(value, at)
    const type = string(part.type, `${at}.type`)
    if (type === 'step-start') turns.push({ role: 'assistant', content: (content = []) })
    else if (type === 'text') content.push(...readText(part.text, `${at}.text`))
    else if (part.state === 'output-available' || part.state === 'output-error') {
      const id = name(part.toolCallId, `${at}.toolCallId`)
      const tool = name(part.toolName ?? type.replace(/^tool-/, ''), `${at}.toolName`)
      const isError = part.state === 'output-error'
      content.push({ type: 'tool_call', id, name: tool, input: part.input ?? {} })
      turns.push({ role: 'tool', id, output: outputText(isError ? part.errorText : part.output), isError })
    }
  })
  return turns
}
