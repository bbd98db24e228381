/** The two ends of a duplex, each usable by pushing and by pulling. */
import { abort } from '../frames/factories.ts'
import { isControl } from '../frames/guards.ts'
import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import { abortable } from '../streams/abortable.ts'
import { createBoundedPushable, type BoundedPushable } from '../streams/bounded-pushable.ts'
import type { PushSink } from '../streams/push-sink.ts'
import { noop, onAbort } from '../streams/signals.ts'
import type { Supervised } from './supervise.ts'

/** How far a sink reads ahead of its stage. Within this it sees a CANCEL while the reader is stalled. */
export const READ_AHEAD_FRAMES = 256

export interface Sink {
  /** Starts reading the input. It returns no promise, since it-pipe would then read ahead and hide a `break`. */
  (input: FrameInput): void
  /** Never drops a frame, even while `paused`. CANCEL and ABORT jump the queue. */
  write(frame: Frame): void
  end(error?: Error): void
  /** The same as writing an ABORT frame. */
  abort(error?: Error): void
  readonly paused: boolean
  onDrain(resume: () => void): void
}

export interface Source extends AsyncIterableIterator<Frame> {
  pipe<Target extends PushSink>(sink: Target): Target
  /** Goes on delivering to a push sink that was paused. */
  resume(): void
}

export interface Duplex {
  source: Source
  sink: Sink
}

/** Anyone's duplex. Its sink either reads an iterable or is written to. */
export interface DuplexLike {
  source: FrameInput | { pipe(sink: PushSink): unknown; resume?(): void }
  sink: { read(input: Frames): unknown }['read'] | PushSink
}

/** The push side of a sink, which says when it has room again. */
export type Port = Required<Omit<PushSink, 'abort'>>

/** Makes a port readable from an iterable too. When `closed` fires, the iterable is closed. */
export function createSink(port: Port, closed: AbortSignal): Sink {
  async function pump(input: FrameInput): Promise<void> {
    let wake = noop
    port.onDrain(() => wake())
    const stopListening = onAbort(closed, () => wake())
    try {
      // Frames that are at hand take effect before the call returns.
      if (Array.isArray(input)) for (const frame of input as Frame[]) port.write(frame)
      else
        for await (const frame of abortable(input, closed)) {
          port.write(frame)
          while (port.paused && !closed.aborted) await new Promise<void>((resolve) => (wake = resolve))
        }
      port.end()
    } catch (thrown) {
      port.end((thrown ?? new Error('The input failed')) as Error)
    } finally {
      stopListening()
    }
  }
  const sink = (input: FrameInput): void => void pump(input)
  sink.abort = (error?: Error): void => port.write(abort(error?.message))
  return Object.defineProperties(sink, Object.getOwnPropertyDescriptors(port)) as Sink
}

export function createSource(frames: Pick<Supervised, 'next' | 'pull' | 'return'>): Source {
  let outlet: BoundedPushable | undefined
  let isWaiting = false
  let isPumping = false

  function deliver(next: IteratorResult<Frame>): void {
    if (next.done) return outlet!.end()
    outlet!.write(next.value)
    isWaiting = false
    // Only a sink that threw has ended the outlet.
    if (outlet!.ended) void frames.return()
    else pump()
  }

  function pump(): void {
    if (isPumping) return
    isPumping = true
    while (!isWaiting && !outlet!.paused) {
      isWaiting = true
      frames.pull({ resolve: deliver, reject: outlet!.end })
    }
    isPumping = false
  }

  const source: Source = {
    next: () => frames.next(),
    return: () => frames.return(),
    [Symbol.asyncIterator]: () => source,
    resume: () => outlet?.resume(),
    pipe(sink) {
      if (outlet) throw new Error('This source already has a reader')
      outlet = createBoundedPushable({ maxBufferedFrames: 1 })
      outlet.onDrain(pump)
      return outlet.pipe(sink)
    },
  }
  return source
}

/** The frames of anyone's source, be it one that can only be piped. */
export function framesOf({ source }: DuplexLike): FrameInput {
  if (Symbol.asyncIterator in source || Symbol.iterator in source) return source
  const queue = createBoundedPushable({ maxBufferedFrames: null })
  source.pipe(queue)
  queue.onDrain(() => source.resume?.())
  return queue
}

/** A port to the sink of anyone's duplex. `onFailure` hears when that sink throws or rejects. */
export function connect({ sink }: DuplexLike, onFailure: (thrown: unknown) => void): Port {
  if (typeof sink === 'function' && 'onDrain' in sink) return sink as Sink
  const queue = createBoundedPushable({ maxBufferedFrames: null })
  const attempt = (action: () => unknown): void => void new Promise((resolve) => resolve(action())).catch(onFailure)
  const direct = typeof sink === 'function' ? (sink as Partial<PushSink>) : sink

  if (typeof sink === 'function') attempt(() => sink(queue))
  else {
    queue.pipe({
      write: (frame) => attempt(() => sink.write(frame)),
      end: (error) => attempt(() => sink.end(error)),
      onDrain: (resume) => sink.onDrain?.(resume),
      // A sink that cannot say when to resume would hold its input back for ever.
      get paused() {
        return sink.onDrain !== undefined && sink.paused
      },
    })
  }

  return {
    write: (frame) => (isControl(frame) && direct.write ? attempt(() => direct.write!(frame)) : queue.write(frame)),
    end: queue.end,
    onDrain: queue.onDrain,
    get paused() {
      return queue.getBufferedFrameCount() >= READ_AHEAD_FRAMES
    },
  }
}

export function assertDuplex(value: unknown, what: string): asserts value is DuplexLike {
  const { source, sink } = (value ?? {}) as Partial<DuplexLike>
  if (typeof source !== 'object' || !(typeof sink === 'function' || typeof sink?.write === 'function')) {
    throw new TypeError(`${what} must be a duplex: { source, sink }`)
  }
}
