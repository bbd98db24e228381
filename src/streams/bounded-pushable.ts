import Queue from 'yocto-queue'
import type { Frame } from '../frames/types.ts'
import { createPullReader, type PullReader } from './pull-reader.ts'
import { toPushSink, type AnySink, type PushSink } from './push-sink.ts'
import { noop, onAbort } from './signals.ts'

const STRATEGIES = ['drop-oldest', 'drop-newest', 'error'] as const

export type OverflowStrategy = (typeof STRATEGIES)[number]

export interface BoundedPushableOptions {
  /** 100 by default; `null` for no bound. */
  maxBufferedFrames?: number | null
  /** What `write` does when the buffer is full: `'drop-oldest'` by default. `push` waits instead. */
  overflowStrategy?: OverflowStrategy
  onBufferOverflow?(info: { bufferedLength: number; maxBufferedFrames: number; strategy: OverflowStrategy }): void
}

/** A source for one reader, which is either a `for await` loop or a push sink. */
export interface BoundedPushable<T = Frame> extends AsyncIterable<T> {
  /** Delivers, or buffers while the reader is absent or paused. It never throws. */
  write(frame: T): void
  /** Waits for room. Resolves to false when the frame has nowhere to go: the source ended or its reader left. */
  push(frame: T, options?: { signal?: AbortSignal }): Promise<boolean>
  /** Flushes, waiting pushes included, then ends. Later writes are ignored. */
  end(error?: Error): void
  /** Discards the buffer and aborts the reader. */
  abort(error?: Error): void
  /** Delivers to a push sink, a Node `Writable` in object mode or a web `WritableStream`, at its pace. */
  pipe<Sink extends AnySink<T>>(sink: Sink): Sink
  /** Reads one frame, and leaves the source open. */
  next(): Promise<IteratorResult<T>>
  /** Delivers what is buffered, after a sink has stopped being paused. */
  resume(): void
  /** Calls back whenever the reader has taken everything and wants more. */
  onDrain(callback: () => void): void
  getBufferedFrameCount(): number
  readonly paused: boolean
  readonly ended: boolean
}

interface WaitingPush<T> {
  frame: T
  /** Absent once the push has been withdrawn. */
  release?: (accepted: boolean) => void
}

/**
 * A source that you write to. It buffers 100 frames by default, and then `push` waits and `write` drops the oldest.
 *
 * @example
 * const source = createBoundedPushable({ maxBufferedFrames: 10 })
 * await source.push(text('Hello'))
 * source.end()
 */
export function createBoundedPushable<T = Frame>(options: BoundedPushableOptions = {}): BoundedPushable<T> {
  const { maxBufferedFrames = 100, overflowStrategy: strategy = 'drop-oldest' } = options
  const max = maxBufferedFrames ?? Infinity
  if (!(max >= 0 && Math.floor(max) === max)) {
    throw new RangeError(`maxBufferedFrames must be a whole number or null, not ${maxBufferedFrames}`)
  }
  if (!STRATEGIES.includes(strategy)) {
    throw new RangeError(`overflowStrategy must be one of ${STRATEGIES.join(', ')}, not ${strategy}`)
  }

  /** For an absent reader or a paused sink, which it-pushable cannot serve: it gives nothing synchronously. */
  const buffer = new Queue<T>()
  const waiting = new Queue<WaitingPush<T>>()
  let reader: PushSink<T> | undefined
  let puller: PullReader<T> | undefined
  let ending: { error?: Error; aborted: boolean } | undefined
  let closed = false
  let flushing = false
  let drained = noop

  const size = (): number => buffer.size + (puller?.size ?? 0)
  const takesFrames = (): boolean => reader !== undefined && !reader.paused && !closed
  const isReady = (): boolean => takesFrames() && (puller?.isWaiting ?? true)
  const hasRoom = (): boolean => size() < max || (size() === 0 && isReady())

  function admitWaiting(): void {
    for (let next = waiting.peek(); next && (!next.release || hasRoom()); next = waiting.peek()) {
      waiting.dequeue()
      if (next.release) buffer.enqueue(next.frame)
      next.release?.(true)
    }
  }

  function flush(): void {
    if (flushing) return
    flushing = true
    try {
      for (admitWaiting(); buffer.size > 0 && takesFrames(); admitWaiting()) reader!.write(buffer.dequeue()!)
    } catch (thrown) {
      abort(thrown as Error) // A sink that throws hears of it itself; the writer never does.
    }
    flushing = false
    if (reader && ending && !closed && (ending.aborted || size() + waiting.size === 0)) {
      closed = true
      const { error, aborted } = ending
      guarded(() => (aborted && reader!.abort ? reader!.abort(error) : reader!.end(error)))
    }
  }

  function resume(): void {
    flush()
    if (isReady()) drained()
  }

  function write(frame: T): void {
    if (ending) return
    flush()
    if (!hasRoom()) {
      guarded(() => options.onBufferOverflow?.({ bufferedLength: size(), maxBufferedFrames: max, strategy }))
      if (ending) return
    }
    // Asked again, since the callback may have made room.
    if (!hasRoom()) {
      if (strategy === 'error') return end(new Error(`Buffer overflow: max ${max} frames`))
      if (strategy === 'drop-newest' || size() === 0) return
      if (puller?.size) puller.dropOldest()
      else buffer.dequeue()
    }
    buffer.enqueue(frame)
    flush()
  }

  function push(frame: T, { signal }: { signal?: AbortSignal } = {}): Promise<boolean> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted()
      if (ending) return resolve(false)
      const entry: WaitingPush<T> = { frame, release: (accepted) => (stopListening(), resolve(accepted)) }
      const stopListening = onAbort(signal, () => {
        entry.release = undefined
        reject(signal?.reason)
        flush()
      })
      waiting.enqueue(entry)
      flush()
    })
  }

  function end(error?: Error): void {
    ending ??= { error, aborted: false }
    flush()
  }

  function abort(error?: Error): void {
    if (!ending?.aborted) ending = { error, aborted: true }
    buffer.clear()
    for (const entry of waiting.drain()) entry.release?.(false)
    flush()
  }

  function assertUnread(): void {
    if (reader) throw new Error('This source already has a reader')
  }

  function pipe<Sink extends AnySink<T>>(sink: Sink): Sink {
    assertUnread()
    reader = toPushSink(sink, (error) => {
      abort(error)
      drained()
    })
    reader.onDrain?.(resume)
    resume()
    return sink
  }

  function iterate(): AsyncIterableIterator<T> {
    assertUnread()
    return pipe((puller = createPullReader<T>(resume, abort))).iterator
  }

  return {
    write,
    push,
    end,
    abort,
    pipe,
    resume,
    onDrain: (callback) => void (drained = callback),
    getBufferedFrameCount: size,
    next: () => (puller?.iterator ?? iterate()).next(),
    get paused() {
      return !isReady()
    },
    get ended() {
      return ending !== undefined
    },
    [Symbol.asyncIterator]: iterate,
  }
}

/** Runs a user's callback where its failure must not reach the writer. */
function guarded(callback: () => void): void {
  try {
    callback()
  } catch {}
}
