import { pushable } from 'it-pushable'
import type { Frame } from '../frames/types.ts'
import { DONE } from './abortable.ts'
import { noop } from './signals.ts'

/** A reader that is written to. It sets `paused` to hold its source back. */
export interface PushSink<T = Frame> {
  write(frame: T): void
  end(error?: Error): void
  abort?(error?: Error): void
  readonly paused?: boolean
  /** Takes the callback that resumes its source. Without this, call the source's `resume()` yourself. */
  onDrain?(resume: () => void): void
}

/**
 * Turns pushes into pulls. The sink is paused except while a read is waiting, so it-pushable's
 * unbounded buffer stays empty, and its `end(error)` has nothing to discard.
 */
export function createPullReader<T>(onLeave: () => void): { sink: PushSink<T>; iterator: AsyncIterableIterator<T> } {
  const handoff = pushable<T>({ objectMode: true })
  let resume = noop
  let latest: Promise<unknown> = Promise.resolve()

  const sink = {
    paused: true,
    write(frame: T): void {
      sink.paused = true
      handoff.push(frame)
    },
    end(error?: Error): void {
      sink.paused = true
      ended = true
      handoff.end(error)
    },
    abort: (error?: Error): void => sink.end(error ?? new DOMException('The source was aborted', 'AbortError')),
    onDrain: (callback: () => void): void => void (resume = callback),
  }
  let ended = false

  function next(): Promise<IteratorResult<T>> {
    if (!sink.paused) return latest.then(next, next) // it-pushable would lose the earlier of two reads.
    const read = handoff.next()
    latest = read
    sink.paused = ended
    resume()
    return read
  }

  const iterator: AsyncIterableIterator<T> = {
    next,
    return() {
      sink.end()
      onLeave()
      return Promise.resolve(DONE)
    },
    [Symbol.asyncIterator]: () => iterator,
  }
  return { sink, iterator }
}
