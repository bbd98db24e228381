import { traitsOf } from './declared.ts'
import { isReplyEvent } from './extras.ts'
import type { Params } from './params.ts'
import type { Frame, FrameContent, Terminal } from './types.ts'
import type { Usage } from './usage.ts'

/** A TOOL frame of one phase. */
export type ToolFrame<Phase> = { type: 'TOOL'; content: Extract<FrameContent['TOOL'], { phase: Phase }> }

/** A PARAM frame of one key. */
export type ParamFrame<Key extends string> = { type: 'PARAM'; content: { key: Key; value: Params[Key] } }

/** Whether a value has the shape of a frame. Its type may be one of your own. */
export function isFrame(value: unknown): value is Frame {
  const frame = value as Partial<Frame> | null | undefined
  return typeof frame?.type === 'string' && typeof frame.content === 'object' && frame.content !== null
}

/** Whether a frame is TEXT. */
export function isText(frame: Frame): frame is Frame<'TEXT'> {
  return frame.type === 'TEXT'
}

/** Whether a frame is a complete tool call. */
export function isToolCall(frame: Frame): frame is ToolFrame<'call'> {
  return frame.type === 'TOOL' && frame.content.phase === 'call'
}

/** Whether a frame is a tool's result. */
export function isToolResult(frame: Frame): frame is ToolFrame<'result'> {
  return frame.type === 'TOOL' && frame.content.phase === 'result'
}

/** Whether a frame is the PARAM of this key. Its `value` then has that setting's type. */
export function isParam<Key extends string>(frame: Frame, key: Key): frame is ParamFrame<Key> {
  return frame.type === 'PARAM' && frame.content.key === key
}

/** Whether a frame ends a reply: END, ERROR or ABORT. */
export function isTerminal(frame: Frame): frame is Terminal {
  return frame.type === 'END' || frame.type === 'ERROR' || frame.type === 'ABORT'
}

export function isControl(frame: Frame): frame is Frame<'CANCEL' | 'ABORT'> {
  return frame.type === 'CANCEL' || frame.type === 'ABORT'
}

/** Model output that a RESET retracts and a STEP makes final. */
export function isProvisional(frame: Frame): boolean {
  if (frame.type === 'TOOL') return frame.content.phase !== 'result'
  if (frame.type === 'EVENT') return isReplyEvent(frame)
  if (frame.type === 'TEXT' || frame.type === 'REASONING' || frame.type === 'AUDIO') return true
  return traitsOf(frame.type)?.provisional === true
}

const ENDINGS = new Set(['STEP', 'RESET', 'MESSAGE', 'CANCEL'])

/** Whether the model's output before this frame is complete or retracted. A simple model sends no STEP. */
export function endsOutput(frame: Frame): boolean {
  return ENDINGS.has(frame.type) || isToolResult(frame) || isTerminal(frame)
}

/** The usage that a frame reports, if any. No other frame repeats it. */
export function usageOf(frame: Frame): Usage | undefined {
  return (frame.content as { usage?: Usage } | undefined)?.usage
}
