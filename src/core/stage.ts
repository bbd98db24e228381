import { isFrame } from '../frames/guards.ts'
import { FrameType, type Frame, type FrameInput } from '../frames/types.ts'
import { assertFunction } from './checks.ts'
import { supervise } from './supervise.ts'
import type { Run, Stage } from './types.ts'

/** What takes a frame's place: one frame, several, none (`null` or `[]`), or itself (nothing returned). */
export type Replacement = Frame | FrameInput | null | undefined | void

export type Handlers = {
  [Type in FrameType]?: (frame: Frame<Type>, run: Run | undefined) => Replacement | Promise<Replacement>
}

/**
 * A transform from handlers by frame type. Other frames pass.
 * For state, give a function that makes the handlers: it runs once per call.
 */
export function stage(handlers: Handlers | ((run: Run | undefined) => Handlers)): Stage {
  if (typeof handlers !== 'function') assertHandlers(handlers)

  async function* transform(input: FrameInput, run?: Run): AsyncGenerator<Frame> {
    const table = typeof handlers === 'function' ? assertHandlers(handlers(run)) : handlers
    for await (const frame of input) {
      const handler = table[frame.type] as ((frame: Frame, run?: Run) => Replacement | Promise<Replacement>) | undefined
      const returned = handler?.(frame, run)
      const replacement = returned instanceof Promise ? await returned : returned
      if (replacement === undefined) yield frame
      else if (isFrame(replacement)) yield replacement
      else if (typeof replacement !== 'object') throw new TypeError(`The ${frame.type} handler must return frames`)
      else if (replacement !== null) yield* replacement
    }
  }

  return (input, run) =>
    run?.signal
      ? supervise((signal) => transform(input, { ...run, signal }), { signal: run.signal })
      : transform(input, run)
}

function assertHandlers(handlers: Handlers): Handlers {
  for (const [type, handler] of Object.entries(handlers)) {
    if (!(type in FrameType)) {
      throw new TypeError(`stage: ${type} is not a frame type. Use one of ${Object.keys(FrameType).join(', ')}`)
    }
    if (handler !== undefined) assertFunction(handler, `stage: the ${type} handler`)
  }
  return handlers
}
