import { describeError, truncated } from '../frames/errors.ts'
import { isFrame, isTerminal } from '../frames/guards.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import type { Closing } from './trace-file.ts'
import type { OpenSpan } from './write-spans.ts'

/** The message of a throw may quote words that a guard would remove. */
export function failure(thrown: unknown, isWhole: boolean): Closing {
  return { status: 'failed', ...(isWhole && { error: describeError(thrown) }) }
}

interface FollowOptions {
  /** A run must end in a terminal. */
  isRun?: boolean
  /** Called before each frame is written, and before the span closes. */
  onNews?(): void
}

/** Writes each frame to the span before passing it on, and closes the span however the frames end. */
export async function* follow(
  span: OpenSpan,
  frames: () => FrameInput,
  isWhole: boolean,
  { isRun = false, onNews }: FollowOptions = {},
): AsyncGenerator<Frame> {
  let closing: Closing | undefined
  let hasEnded = !isRun
  try {
    for await (const frame of frames()) {
      onNews?.()
      if (isFrame(frame)) span.add(frame, isWhole)
      hasEnded ||= isTerminal(frame)
      yield frame
    }
    closing = hasEnded ? {} : { status: 'failed', error: truncated('harness').content.message }
  } catch (thrown) {
    closing = failure(thrown, isWhole)
    throw thrown
  } finally {
    onNews?.()
    // The reader has left.
    if (!closing && !hasEnded) span.cancel()
    span.close(closing)
  }
}
