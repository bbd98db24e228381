import type { ModelInfo } from './model-info.ts'
import { privateEvent, type EventData } from '../frames/events.ts'
import { usageOf } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'

/** A frame of a sub-agent, at any depth. The event's `usage` is that of the frame inside it. */
export interface SubAgentEvent extends Frame<'EVENT'> {
  content: Frame<'EVENT'>['content'] & {
    name: 'subagent'
    data: EventData['subagent']
  }
}

/** Whether a frame is an EVENT that carries a sub-agent's frame, in `content.data.frame`. */
export function isSubAgentEvent(frame: Frame): frame is SubAgentEvent {
  return frame.type === 'EVENT' && frame.content.name === 'subagent'
}

/** A descendant's event gets a longer path, not a second wrapping. */
export function toSubAgentEvent(frame: Frame, id: string, agent: string, info?: ModelInfo): Frame<'EVENT'> {
  const inner = isSubAgentEvent(frame) ? frame.content.data : { path: [], agent, frame, ...billedBy(frame, info) }
  return privateEvent('subagent', { ...inner, path: [id, ...inner.path] }, usageOf(frame))
}

function billedBy(frame: Frame, info: ModelInfo | undefined): Partial<ModelInfo> {
  if (!usageOf(frame)) return {}
  const named = Object(frame.type === 'EVENT' ? frame.content.data : frame.content) as Partial<ModelInfo>
  const { model, provider } = named.model ? named : (info ?? named)
  return { ...(model && { model }), ...(provider && { provider }) }
}
