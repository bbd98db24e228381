import type { Stage } from '../core/types.ts'
import { endsOutput, isProvisional } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'

/**
 * Holds a model's output back until its STEP, for readers that cannot retract. It reads ahead by one model call.
 * What a RESET retracts never leaves. The RESET itself does, with nothing left to retract, since it may carry usage.
 * At a failure or a cancel the unfinished output leaves before the terminal, so the result is the same as without it.
 */
export function committed(): Stage {
  return async function* (input) {
    let held: Frame[] = []
    for await (const frame of input) {
      if (frame.type === 'RESET') held = held.filter((each) => !isProvisional(each))
      if (isProvisional(frame) || (held.length > 0 && !endsOutput(frame))) held.push(frame)
      else {
        if (held.length > 0) yield* held.splice(0)
        yield frame
      }
    }
    yield* held
  }
}
