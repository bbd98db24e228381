import { event } from '../frames/factories.ts'
import { usageOf } from '../frames/guards.ts'
import type { Frame, Terminal } from '../frames/types.ts'
import type { ModelInfo } from './model-info.ts'

/** What to give in place of a frame that you drop, so that its usage still counts: an EVENT, or nothing. */
export function usageEvents(frame: Frame, info?: ModelInfo): Frame<'EVENT'>[] {
  const usage = usageOf(frame)
  if (usage && frame.type === 'EVENT') return [frame]
  return usage ? [event('usage', info && { model: info.model, provider: info.provider }, usage)] : []
}

/** A terminal whose usage has been reported already. */
export function withoutUsage({ type, content }: Terminal): Terminal {
  const { usage: _, ...rest } = content ?? {}
  return { type, content: rest } as Terminal
}
