/** Whether a run has started a tool. From then on, a client that repeats the request repeats the tool. */
import { isSubAgentEvent } from '../core/sub-agent-events.ts'
import { error } from '../frames/factories.ts'
import { isToolCall, isToolResult } from '../frames/guards.ts'
import type { Params } from '../frames/params.ts'
import type { Frame } from '../frames/types.ts'
import { afterToolUse, toClientError } from './errors.ts'

export interface ToolUse {
  /** Takes each frame of the agent, before anything is hidden. */
  watch(frame: Frame): void
  readonly hasBegun: boolean
}

export function watchToolUse({ decisions }: Params): ToolUse {
  let hasRun = false
  let hasDraftCall = false
  // No frame says that a tool has begun. It may have as soon as its call is final or approved.
  let mayBeRunning = Boolean(decisions?.length)

  return {
    watch(frame) {
      if (isToolResult(frame) || isSubAgentEvent(frame)) hasRun = true
      else if (isToolCall(frame)) hasDraftCall = true
      else if (frame.type === 'RESET') hasDraftCall = false
      else if (frame.type === 'STEP') mayBeRunning ||= hasDraftCall || frame.content.reason === 'tool_use'
      else if (frame.type === 'END' && frame.content?.pending) mayBeRunning = false
    },
    get hasBegun() {
      return hasRun || mayBeRunning
    },
  }
}

/** The frame, with any failure in it made one that no client repeats. */
export function unrepeatable(frame: Frame): Frame {
  if (frame.type === 'ERROR') return error(afterToolUse(toClientError(frame.content)))
  if (frame.type !== 'ABORT' || !frame.content?.error) return frame
  return { type: 'ABORT', content: { ...frame.content, error: afterToolUse(toClientError(frame.content.error)) } }
}
