import type { Frame, FrameContent, Terminal } from './types.ts'
import type { Usage } from './usage.ts'

type ToolFrame<Phase> = { type: 'TOOL'; content: Extract<FrameContent['TOOL'], { phase: Phase }> }

/** Whether a value has the shape of a frame. Its type may be one of your own. */
export function isFrame(value: unknown): value is Frame {
  const frame = value as Partial<Frame> | null | undefined
  return typeof frame?.type === 'string' && typeof frame.content === 'object' && frame.content !== null
}

export function isText(frame: Frame): frame is Frame<'TEXT'> {
  return frame.type === 'TEXT'
}

export function isToolCall(frame: Frame): frame is ToolFrame<'call'> {
  return frame.type === 'TOOL' && frame.content.phase === 'call'
}

export function isToolResult(frame: Frame): frame is ToolFrame<'result'> {
  return frame.type === 'TOOL' && frame.content.phase === 'result'
}

export function isTerminal(frame: Frame): frame is Terminal {
  return frame.type === 'END' || frame.type === 'ERROR' || frame.type === 'ABORT'
}

export function isControl(frame: Frame): frame is Frame<'CANCEL' | 'ABORT'> {
  return frame.type === 'CANCEL' || frame.type === 'ABORT'
}

/** Model output that a RESET retracts and a STEP makes final. */
export function isProvisional(frame: Frame): boolean {
  return frame.type === 'TOOL' ? frame.content.phase !== 'result' : isText(frame) || frame.type === 'REASONING'
}

/** The usage that a frame reports, if any. No other frame repeats it. */
export function usageOf(frame: Frame): Usage | undefined {
  return (frame.content as { usage?: Usage } | undefined)?.usage
}
