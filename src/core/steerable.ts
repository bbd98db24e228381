import { isTerminal } from '../frames/guards.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import { promptFrames, type Prompt } from './request.ts'
import { supervise, type Supervised, type SuperviseOptions } from './supervise.ts'
import type { Inbox, Run } from './types.ts'

export interface Steerable extends Supervised {
  /** Adds words, a message or a PARAM before the next model call. False means that the run is already ending. */
  steer(input: Prompt): boolean
}

/** Supervises a stage under a signal and an inbox of its own. Those of the outer run still reach it. */
export function steerable(
  open: (run: Run) => FrameInput,
  outer: Partial<Run> | undefined,
  options: Omit<SuperviseOptions, 'signal'> = {},
): Steerable {
  const waiting: Frame[] = []
  let accepting = true
  let over = false
  let ownSignal: AbortSignal | undefined

  const inbox: Inbox = {
    async take(last) {
      const fromOutside = outer?.inbox ? await outer.inbox.take(last && waiting.length === 0) : []
      const taken = [...fromOutside, ...waiting.splice(0)]
      accepting = !last || taken.length > 0
      return taken
    },
  }

  const frames = supervise((signal) => open({ ...outer, signal: (ownSignal = signal), inbox }), {
    ...options,
    signal: outer?.signal,
    onFrame(frame) {
      over ||= isTerminal(frame)
      options.onFrame?.(frame)
    },
    onClose() {
      over = true
      options.onClose?.()
    },
  })

  function steer(input: Prompt): boolean {
    if (!accepting || over || ownSignal?.aborted || outer?.signal?.aborted) return false
    waiting.push(...promptFrames(input))
    return true
  }

  return Object.assign(frames, { steer })
}
