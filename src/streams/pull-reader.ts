import { pushable } from 'it-pushable'
import { DONE } from './abortable.ts'
import type { PushSink } from './push-sink.ts'

/** The reader of a `for await` loop. It takes every frame at once, and keeps the unread ones in it-pushable. */
export interface PullReader<T> extends PushSink<T> {
  readonly iterator: AsyncIterableIterator<T>
  /** How many frames are unread. */
  readonly size: number
  /** A read is waiting for a frame. */
  readonly isWaiting: boolean
  dropOldest(): void
}

/** it-pushable's own `end(error)` discards its buffer, so a failure queues like a frame. */
type Item<T> = { frame: T } | { failure: Error }

export function createPullReader<T>(onRead: () => void, onLeave: () => void): PullReader<T> {
  const buffer = pushable<Item<T>>({ objectMode: true })
  let size = 0
  let isWaiting = false
  let isEnded = false
  let latest: Promise<unknown> | undefined

  function unwrap({ done, value }: IteratorResult<Item<T>>): IteratorResult<T> {
    if (done) return DONE
    if ('failure' in value) throw value.failure
    return { done: false, value: value.frame }
  }

  function next(): Promise<IteratorResult<T>> {
    if (isWaiting) return latest!.then(next, next) // it-pushable would lose the earlier of two reads.
    if (size > 0) size--
    else isWaiting = !isEnded
    const read = buffer.next().then(unwrap)
    latest = read
    onRead()
    return read
  }

  function end(failure?: Error): void {
    if (isEnded) return
    isEnded = true
    isWaiting = false
    if (failure) buffer.push({ failure })
    buffer.end()
  }

  function dropOldest(): void {
    size--
    void buffer.next()
  }

  function discard(failure?: Error): void {
    while (size > 0) dropOldest()
    end(failure)
  }

  const iterator: AsyncIterableIterator<T> = {
    next,
    return() {
      discard()
      onLeave()
      return Promise.resolve(DONE)
    },
    [Symbol.asyncIterator]: () => iterator,
  }

  return {
    iterator,
    write(frame) {
      if (isWaiting) isWaiting = false
      else size++
      buffer.push({ frame })
    },
    end,
    abort: (error) => discard(error ?? new DOMException('The source was aborted', 'AbortError')),
    dropOldest,
    get size() {
      return size
    },
    get isWaiting() {
      return isWaiting
    },
  }
}
