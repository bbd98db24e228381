/** A source that is written to drops frames when its reader is slow, and to read by promises is slower than a burst. */
import type { Frame, Frames } from '../frames/types.ts'
import { DONE } from '../streams/abortable.ts'
import { createBoundedPushable, type BoundedPushable } from '../streams/bounded-pushable.ts'
import type { Reader } from '../streams/pull.ts'
import type { DuplexLike, PushSource } from './foreign.ts'
import type { Supervised } from './supervise.ts'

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

/** A burst is all that is written before any promise can settle. A loop that waits for a frame is ready for all of it. */
function followBurst(): { begin(): void; isUnderWay: boolean } {
  const burst = {
    isUnderWay: false,
    begin(): void {
      if (!burst.isUnderWay) queueMicrotask(() => (burst.isUnderWay = false))
      burst.isUnderWay = true
    },
  }
  return burst
}

/** Gives `pass` each frame in the tick in which it is written, while the reader of `output` is ready for it. */
export function relay(source: Pushed, output: Supervised, pass: (frame: Frame) => unknown): Relay {
  const rest = createBoundedPushable({ maxBufferedFrames: null })
  const burst = followBurst()
  let waitingReads = 0
  let isReadByPromises = false
  let isReleased = false
  let resume = (): void => source.resume?.()

  source.pipe({
    write(frame) {
      if (isReadByPromises) burst.begin()
      if (isReleased) rest.write(frame)
      else pass(frame)
    },
    end: rest.end,
    abort: rest.abort,
    onDrain: (callback) => void (resume = callback),
    get paused() {
      return waitingReads === 0 && !isReleased && !burst.isUnderWay
    },
  })

  function pull({ resolve, reject }: Reader): void {
    waitingReads++
    output.pull({ resolve: (next) => (waitingReads--, resolve(next)), reject })
    if (waitingReads > 0) resume()
  }

  function next(): Promise<IteratorResult<Frame>> {
    isReadByPromises = true
    return new Promise((resolve, reject) => pull({ resolve, reject }))
  }

  return {
    output: { pull, next, return: output.return },
    rest,
    release() {
      isReleased = true
      resume()
    },
    close: () => source.abort?.(),
  }
}

/** The frames of a source that is written to. After each burst it is paused until that has been read. */
export function readPushed(source: Pushed): Frames {
  const queue = createBoundedPushable({ maxBufferedFrames: null })
  const burst = followBurst()
  let resume = (): void => source.resume?.()
  queue.onDrain(() => resume())

  source.pipe({
    write(frame) {
      burst.begin()
      queue.write(frame)
    },
    end: queue.end,
    abort: queue.abort,
    onDrain: (callback) => void (resume = callback),
    get paused() {
      return !burst.isUnderWay && queue.getBufferedFrameCount() > 0
    },
  })

  const frames: AsyncIterableIterator<Frame> = {
    next: queue.next,
    return: () => (source.abort?.(), queue.abort(), Promise.resolve(DONE)),
    [Symbol.asyncIterator]: () => frames,
  }
  return frames
}
