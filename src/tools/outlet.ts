import Queue from 'yocto-queue'
import { usageOf } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { noop } from '../streams/signals.ts'

const BUFFERED_EVENTS = 16

/** The frames of a step's calls, on their way to its one reader. */
export interface Outlet {
  /**
   * Waits for room, if many frames are unread. One that reports usage waits until the reader has dealt with it: a budget
   * further up can then stop what comes next.
   */
  emit(frame: Frame): Promise<void>
  /** The next frame, or nothing after the last. To ask says that the one before has been dealt with. */
  read(): Promise<Frame | undefined>
  /** Later frames are ignored. */
  end(): void
  /** The reader has left, so nothing waits for it any more. */
  close(): void
}

interface Entry {
  frame: Frame
  release: () => void
  hasUsage: boolean
}

export function createOutlet(): Outlet {
  const unread = new Queue<Entry>()
  /** Those of the unread for which the buffer has no room yet. */
  const waiting = new Queue<Entry>()
  let releaseLast = noop
  let wake = noop
  let isEnded = false

  return {
    emit: (frame) =>
      new Promise((release) => {
        if (isEnded) return release()
        const entry = { frame, release, hasUsage: usageOf(frame) !== undefined }
        if (unread.size >= BUFFERED_EVENTS) waiting.enqueue(entry)
        else if (!entry.hasUsage) release()
        unread.enqueue(entry)
        wake()
      }),
    async read() {
      releaseLast()
      if (unread.size === 0 && !isEnded) await new Promise<void>((resolve) => (wake = resolve))
      const next = unread.dequeue()
      const admitted = waiting.dequeue()
      if (admitted && !admitted.hasUsage) admitted.release()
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
