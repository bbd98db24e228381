import Queue from 'yocto-queue'
import { READ_AHEAD_FRAMES } from '../core/ports.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { noop } from '../streams/signals.ts'

type Read = Promise<IteratorResult<Frame>>

/**
 * Reads on demand, except that a read made while `isUrgent()` goes on, with or without a reader,
 * until that is over or `READ_AHEAD_FRAMES` are unread. The caller closes the source.
 */
export function readAheadWhile(source: AsyncIterator<Frame>, isUrgent: () => boolean): Frames {
  const ahead = new Queue<Read>()
  let isFull = false

  function readOn(): Read {
    const read = source.next()
    read.then(({ done }) => done || fill(), noop)
    return read
  }

  function fill(): void {
    isFull = ahead.size >= READ_AHEAD_FRAMES
    if (!isFull && isUrgent()) ahead.enqueue(readOn())
  }

  function next(): Read {
    const read = ahead.dequeue() ?? (isUrgent() ? readOn() : source.next())
    if (isFull) fill()
    return read
  }

  return { [Symbol.asyncIterator]: () => ({ next }) }
}
