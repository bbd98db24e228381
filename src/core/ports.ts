/** The two ends of a duplex, each usable by pushing and by pulling. */
import { abort } from '../frames/factories.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import { abortable } from '../streams/abortable.ts'
import { createBoundedPushable, type BoundedPushable } from '../streams/bounded-pushable.ts'
import type { AnySink, PushSink } from '../streams/push-sink.ts'
import { noop, onAbort } from '../streams/signals.ts'
import type { Supervised } from './supervise.ts'
import type { Layer } from './types.ts'
import { isAtHand } from './whole-request.ts'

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
  /** Frames written during an exchange steer it, and each message that is taken comes back as a MESSAGE frame. */
  readonly takesSteering?: boolean
  /** A PARAM holds for later requests too, until another gives it a new value or `undefined`. */
  readonly keepsSettings?: boolean
  /** A CANCEL between exchanges does nothing, so one can be sent even if the reply may be complete. */
  readonly ignoresIdleCancel?: boolean
  /** Puts a layer around the stage that answers later requests. Only a duplex whose stage is at hand has this. */
  use?(layer: Layer): void
}

export interface Source extends AsyncIterableIterator<Frame> {
  /** Delivers to a push sink, a Node `Writable` in object mode or a web `WritableStream`, at its pace. */
  pipe<Target extends AnySink>(sink: Target): Target
  /** Goes on delivering to a push sink that was paused. */
  resume(): void
}

export interface Duplex {
  source: Source
  sink: Sink
}

/** The push side of a sink, which says when it has room again. */
export type Port = Required<Omit<PushSink, 'abort'>> &
  Pick<Sink, 'takesSteering' | 'keepsSettings' | 'ignoresIdleCancel' | 'use'>

/**
 * The sink for a duplex of your own: a port that also reads an iterable, while it is not `paused`.
 * When `closed` fires, the iterable is closed.
 */
export function createSink(port: Port, closed: AbortSignal): Sink {
  async function pump(input: FrameInput): Promise<void> {
    let wake = noop
    port.onDrain(() => wake())
    const stopListening = onAbort(closed, () => wake())
    try {
      // Frames that are at hand take effect before the call returns.
      if (isAtHand(input)) for (const frame of input) port.write(frame)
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
    pump()
  }

  function pump(): void {
    // Only a sink that has failed or closed ends the outlet early.
    if (outlet!.ended) return void frames.return()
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
