import { READ_AHEAD_FRAMES } from '../core/ports.ts'
import type { Frame } from '../frames/types.ts'
import { createBoundedPushable, type BoundedPushable } from '../streams/bounded-pushable.ts'

/**
 * Reads on demand, except that a read made while `isUrgent()` goes on, with or without a reader,
 * until that is over or `READ_AHEAD_FRAMES` are unread. The caller closes the source.
 */
export async function* readAheadWhile(source: AsyncIterator<Frame>, isUrgent: () => boolean): AsyncGenerator<Frame> {
  let isDone = false

  async function fill(buffer: BoundedPushable): Promise<void> {
    while (isUrgent()) {
      const next = await source.next()
      if (next.done) isDone = true
      if (next.done || !(await buffer.push(next.value))) return
    }
  }

  while (!isDone) {
    if (isUrgent()) {
      const buffer = createBoundedPushable({ maxBufferedFrames: READ_AHEAD_FRAMES })
      fill(buffer).then(() => buffer.end(), buffer.end)
      yield* buffer
    } else {
      const next = await source.next()
      if (next.done) return
      yield next.value
    }
  }
}
