import { toBase64 } from '../platform/bytes.ts'
import { toMessage, type MessageInput, type Reasoning, type ToolCall } from './messages.ts'
import type { Params } from './params.ts'
import type { ErrorContent, Frame, FrameContent, StopReason, ToolResult } from './types.ts'
import type { Usage } from './usage.ts'

export function text(text: string): Frame<'TEXT'> {
  return { type: 'TEXT', content: { text } }
}

export function reasoning(text: string, rest?: Omit<Reasoning, 'text'>): Frame<'REASONING'> {
  return { type: 'REASONING', content: { text, ...rest } }
}

/** A piece of sound, from bytes or base64. The default, `audio/pcm`, is 16-bit little-endian mono at 24 kHz. */
export function audio(data: Uint8Array | string, mediaType = 'audio/pcm'): Frame<'AUDIO'> {
  const encoded = typeof data === 'string' ? data : toBase64(data)
  return { type: 'AUDIO', content: { data: encoded, mediaType } }
}

export function toolInput({ id, name }: Pick<ToolCall, 'id' | 'name'>, text: string): Frame<'TOOL'> {
  return { type: 'TOOL', content: { phase: 'input', id, name, text } }
}

export function toolCall(call: ToolCall): Frame<'TOOL'> {
  return { type: 'TOOL', content: { phase: 'call', ...call } }
}

export function toolResult(
  { id, name }: Pick<ToolCall, 'id' | 'name'>,
  output: unknown,
  rest?: Pick<ToolResult, 'isError' | 'maxBytes' | 'input'>,
): Frame<'TOOL'> {
  return { type: 'TOOL', content: { phase: 'result', id, name, output, ...rest } }
}

export function message(input: MessageInput): Frame<'MESSAGE'> {
  return { type: 'MESSAGE', content: toMessage(input) }
}

export function param<Key extends string>(key: Key, value: Params[Key]): Frame<'PARAM'> {
  return { type: 'PARAM', content: { key, value } }
}

export function step(reason: StopReason, rest?: Omit<FrameContent['STEP'], 'reason'>): Frame<'STEP'> {
  return { type: 'STEP', content: { reason, ...rest } }
}

export function reset(content: FrameContent['RESET'] = {}): Frame<'RESET'> {
  return { type: 'RESET', content }
}

export function event(name: string, data?: unknown, usage?: Usage): Frame<'EVENT'> {
  return { type: 'EVENT', content: { name, ...(data !== undefined && { data }), ...(usage && { usage }) } }
}

export function end(reason: StopReason = 'end', rest?: Omit<FrameContent['END'], 'reason'>): Frame<'END'> {
  return { type: 'END', content: { reason, ...rest } }
}

export function error(content: ErrorContent): Frame<'ERROR'> {
  return { type: 'ERROR', content }
}

export function cancel(reason?: string): Frame<'CANCEL'> {
  return { type: 'CANCEL', content: reason === undefined ? {} : { reason } }
}

export function abort(reason?: string, rest?: Omit<FrameContent['ABORT'], 'reason'>): Frame<'ABORT'> {
  return { type: 'ABORT', content: { ...(reason !== undefined && { reason }), ...rest } }
}
