/** A source that is written to drops frames when its reader is slow, and to read by promises is slower than a burst. */
import type { Frame, Frames } from '../frames/types.ts'
import { DONE } from '../streams/abortable.ts'
import { createBoundedPushable, type BoundedPushable } from '../streams/bounded-pushable.ts'
import type { DuplexLike, PushSource } from './foreign.ts'
import type { Reader, Supervised } from './supervise.ts'

type Pushed = PushSource & Partial<Pick<BoundedPushable, 'abort'>>

export interface Relay {
  /** The output as its reader must take it, so that the source knows when a read is waiting. */
  output: Pick<Supervised, 'next' | 'pull' | 'return'>
  /** The source's end or failure, and its frames after `release`. */
  rest: Frames
  /** From now on takes every frame, with or without a reader. */
  release(): void
  close(): void
}

export function isPushed(source: DuplexLike['source']): source is Pushed {
  return 'getBufferedFrameCount' in source || !(Symbol.asyncIterator in source || Symbol.iterator in source)
}

/** Gives `pass` each frame in the tick in which it is written, while the reader of `output` is waiting for one. */
export function relay(source: Pushed, output: Supervised, pass: (frame: Frame) => unknown): Relay {
  const rest = createBoundedPushable({ maxBufferedFrames: null })
  let waitingReads = 0
  let isReleased = false
  let resume = (): void => source.resume?.()

  source.pipe({
    write: (frame) => void (isReleased ? rest.write(frame) : pass(frame)),
    end: rest.end,
    abort: rest.abort,
    onDrain: (callback) => void (resume = callback),
    get paused() {
      return waitingReads === 0 && !isReleased
    },
  })

  function pull({ resolve, reject }: Reader): void {
    waitingReads++
    output.pull({ resolve: (next) => (waitingReads--, resolve(next)), reject })
    if (waitingReads > 0) resume()
  }

  return {
    output: { pull, next: () => new Promise((resolve, reject) => pull({ resolve, reject })), return: output.return },
    rest,
    release() {
      isReleased = true
      resume()
    },
    close: () => source.abort?.(),
  }
}

/**
 * The frames of a source that is written to. A reader that has taken everything is ready for a whole burst, which is
 * all that is written before any promise can settle. Then the source is paused until that has been read.
 */
export function readPushed(source: Pushed): Frames {
  const queue = createBoundedPushable({ maxBufferedFrames: null })
  let isInBurst = false
  let resume = (): void => source.resume?.()
  queue.onDrain(() => resume())

  source.pipe({
    write(frame) {
      if (!isInBurst) queueMicrotask(() => (isInBurst = false))
      isInBurst = true
      queue.write(frame)
    },
    end: queue.end,
    abort: queue.abort,
    onDrain: (callback) => void (resume = callback),
    get paused() {
      return !isInBurst && queue.getBufferedFrameCount() > 0
    },
  })

  const frames: AsyncIterableIterator<Frame> = {
    next: queue.next,
    return: () => (source.abort?.(), queue.abort(), Promise.resolve(DONE)),
    [Symbol.asyncIterator]: () => frames,
  }
  return frames
}
