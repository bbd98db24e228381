import { event } from '../frames/factories.ts'
import { isTerminal, usageOf } from '../frames/guards.ts'
import type { Frame, Terminal } from '../frames/types.ts'
import { addUsage, type Usage } from '../frames/usage.ts'
import type { ModelInfo } from './model-info.ts'

/** What to give in place of a frame that you drop, so that its usage still counts: an EVENT, or nothing. */
export function usageEvents(frame: Frame, info?: ModelInfo): Frame<'EVENT'>[] {
  const usage = usageOf(frame)
  if (usage && frame.type === 'EVENT') return [frame]
  return usage ? [event('usage', info && { model: info.model, provider: info.provider }, usage)] : []
}

/** The terminal with this usage, where there is any. */
export function withUsage(terminal: Terminal, usage: Usage | undefined): Terminal {
  return usage ? ({ ...terminal, content: { ...terminal.content, usage } } as Terminal) : terminal
}

/** A terminal whose usage has been reported already. */
export function withoutUsage({ type, content }: Terminal): Terminal {
  const { usage: _, ...rest } = content ?? {}
  return { type, content: rest } as Terminal
}

/** The usage that a transform has read and not passed on. */
export interface DroppedUsage {
  read(frame: Frame): void
  /** The frame to pass on. A terminal takes all that was dropped. */
  give(frame: Frame): Frame
}

export function followUsage(): DroppedUsage {
  const owed: Usage[] = []
  return {
    read(frame) {
      const usage = usageOf(frame)
      if (usage) owed.push(usage)
    },
    give(frame) {
      if (owed.length === 0) return frame
      const usage = usageOf(frame)
      if (usage && owed.includes(usage)) owed.splice(owed.indexOf(usage), 1)
      // A transform that writes usage or a STEP of its own keeps the books itself, and must not be billed twice.
      else if (usage || frame.type === 'STEP') owed.length = 0
      if (owed.length === 0 || !isTerminal(frame)) return frame
      return withUsage(frame, addUsage(owed.splice(0).reduce(addUsage), usage))
    },
  }
}
