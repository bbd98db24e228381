import Queue from 'yocto-queue'
import { usageOf } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { noop } from '../streams/signals.ts'

const BUFFERED_EVENTS = 16

/** The frames of a step's calls, on their way to its one reader. */
export interface Outlet {
  /**
   * Waits until the reader has dealt with the frame, if many are unread or if it reports usage: a budget further up can
   * then stop what comes next.
   */
  emit(frame: Frame): Promise<void>
  /** The next frame, or nothing after the last. To ask says that the one before has been dealt with. */
  read(): Promise<Frame | undefined>
  /** Later frames are ignored. */
  end(): void
  /** The reader has left, so nothing waits for it any more. */
  close(): void
}

export function createOutlet(): Outlet {
  const unread = new Queue<{ frame: Frame; release: () => void }>()
  let releaseLast = noop
  let wake = noop
  let isEnded = false

  return {
    emit: (frame) =>
      new Promise((release) => {
        if (isEnded) return release()
        if (usageOf(frame) === undefined && unread.size < BUFFERED_EVENTS) release()
        unread.enqueue({ frame, release })
        wake()
      }),
    async read() {
      releaseLast()
      if (unread.size === 0 && !isEnded) await new Promise<void>((resolve) => (wake = resolve))
      const next = unread.dequeue()
      releaseLast = next?.release ?? noop
      return next?.frame
    },
    end() {
      isEnded = true
      wake()
    },
    close() {
      isEnded = true
      releaseLast()
      while (unread.size > 0) unread.dequeue()!.release()
    },
  }
}
