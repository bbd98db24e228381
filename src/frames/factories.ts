import { toBase64 } from '../platform/bytes.ts'
import { toMessage, type MessageInput, type Reasoning, type ToolCall } from './messages.ts'
import type { Params } from './params.ts'
import type { ErrorContent, Frame, FrameContent, StopReason, ToolResult } from './types.ts'
import type { Usage } from './usage.ts'

/** A TEXT frame: the user's words going in, or a piece of the answer coming out. */
export function text(text: string): Frame<'TEXT'> {
  return { type: 'TEXT', content: { text } }
}

/** A REASONING frame: a piece of the model's reasoning, with any provider data that must go back unchanged. */
export function reasoning(text: string, rest?: Omit<Reasoning, 'text'>): Frame<'REASONING'> {
  return { type: 'REASONING', content: { text, ...rest } }
}

/** A piece of sound, from bytes or base64. The default `mediaType`, `audio/pcm`, is 16-bit little-endian mono at 24 kHz. */
export function audio(data: Uint8Array | string, mediaType = 'audio/pcm'): Frame<'AUDIO'> {
  const encoded = typeof data === 'string' ? data : toBase64(data)
  return { type: 'AUDIO', content: { data: encoded, mediaType } }
}

/** A TOOL frame with a piece of a call's arguments, as JSON text, while they stream. */
export function toolInput({ id, name }: Pick<ToolCall, 'id' | 'name'>, text: string): Frame<'TOOL'> {
  return { type: 'TOOL', content: { phase: 'input', id, name, text } }
}

/** A TOOL frame with a complete call. */
export function toolCall(call: ToolCall): Frame<'TOOL'> {
  return { type: 'TOOL', content: { phase: 'call', ...call } }
}

/** A TOOL frame with the result of a call. Send one in a request to answer a pending call. */
export function toolResult(
  { id, name }: Pick<ToolCall, 'id' | 'name'>,
  output: unknown,
  rest?: Pick<ToolResult, 'isError' | 'maxBytes' | 'input'>,
): Frame<'TOOL'> {
  return { type: 'TOOL', content: { phase: 'result', id, name, output, ...rest } }
}

/** A MESSAGE frame. A string as `content` stands for one text block. It throws for what is not a message. */
export function message(input: MessageInput): Frame<'MESSAGE'> {
  return { type: 'MESSAGE', content: toMessage(input) }
}

/** A PARAM frame: a setting of the request, such as `param('system', 'Be brief.')`. */
export function param<Key extends string>(key: Key, value: Params[Key]): Frame<'PARAM'> {
  return { type: 'PARAM', content: { key, value } }
}

/** A STEP frame: one model call is over, and its output is final. It carries that call's `usage`. */
export function step(reason: StopReason, rest?: Omit<FrameContent['STEP'], 'reason'>): Frame<'STEP'> {
  return { type: 'STEP', content: { reason, ...rest } }
}

/** A RESET frame: it retracts the model's output since the last STEP, as before a retry. */
export function reset(content: FrameContent['RESET'] = {}): Frame<'RESET'> {
  return { type: 'RESET', content }
}

/** An EVENT frame: a fact for observers, which never becomes a message. Its `usage` counts in the run's. */
export function event(name: string, data?: unknown, usage?: Usage): Frame<'EVENT'> {
  return { type: 'EVENT', content: { name, ...(data !== undefined && { data }), ...(usage && { usage }) } }
}

/** An END frame: it closes a request, or ends a reply. The `reason` is `'end'` by default. */
export function end(reason: StopReason = 'end', rest?: Omit<FrameContent['END'], 'reason'>): Frame<'END'> {
  return { type: 'END', content: { reason, ...rest } }
}

/** An ERROR frame: it ends a reply that failed. `retry` repeats the call if it is `retryable`. */
export function error(content: ErrorContent): Frame<'ERROR'> {
  return { type: 'ERROR', content }
}

/** A CANCEL frame: sent to a duplex, it stops the exchange in flight and keeps what was done. */
export function cancel(reason?: string): Frame<'CANCEL'> {
  return { type: 'CANCEL', content: reason === undefined ? {} : { reason } }
}

/** An ABORT frame. Sent to a duplex, it stops it at once. Coming out, it ends a reply that was stopped. */
export function abort(reason?: string, rest?: Omit<FrameContent['ABORT'], 'reason'>): Frame<'ABORT'> {
  return { type: 'ABORT', content: { ...(reason !== undefined && { reason }), ...rest } }
}
