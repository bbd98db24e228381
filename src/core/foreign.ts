/** Anyone's duplex, as a source to read and a port to write to. */
import { isControl } from '../frames/guards.ts'
import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import { createBoundedPushable } from '../streams/bounded-pushable.ts'
import { isStreamSink, toPushSink, type AnySink, type NodeSink, type PushSink } from '../streams/push-sink.ts'
import { isNodeSource, isWebSource, readStream, type NodeSource } from '../streams/stream-source.ts'
import { READ_AHEAD_FRAMES, type Port, type Sink } from './ports.ts'
import { isPushed, readPushed } from './relay.ts'
import { eitherStop } from './stop.ts'
import type { Run } from './types.ts'

/** A source that is only piped. */
export interface PushSource {
  pipe(sink: PushSink): unknown
  resume?(): void
}

/** Anyone's duplex. Its sink either reads an iterable or is written to. */
export interface DuplexLike {
  source: FrameInput | PushSource | ReadableStream<Frame>
  sink: { read(input: Frames): unknown }['read'] | AnySink
}

/** A `{ source, sink }`, a web `{ readable, writable }` pair, or a Node `Duplex` in object mode. */
export type AnyDuplex =
  DuplexLike | { readable: ReadableStream<Frame>; writable: WritableStream<Frame> } | (NodeSource<Frame> & NodeSink)

export function toDuplexLike(value: unknown, what: string): DuplexLike {
  const given = Object(value) as DuplexLike & { readable: DuplexLike['source']; writable: DuplexLike['sink'] }
  const ends = isNodeSource(given)
    ? ({ source: given, sink: given } as unknown as DuplexLike)
    : { source: given.source ?? given.readable, sink: given.sink ?? given.writable }
  const sink = Object(ends.sink) as object
  if (typeof ends.source === 'object' && (typeof sink === 'function' || 'write' in sink || 'getWriter' in sink))
    return ends
  throw new TypeError(`${what} must be a duplex: { source, sink }, { readable, writable } or a Node Duplex`)
}

/** The frames of anyone's source, be it one that can only be piped. */
export function framesOf({ source }: DuplexLike): FrameInput {
  if (isWebSource<Frame>(source) || isNodeSource<Frame>(source)) return readStream(source)
  return isPushed(source) ? readPushed(source) : (source as FrameInput)
}

/**
 * A port to the sink of anyone's duplex. `onFailure` hears when that sink throws, rejects or closes. CANCEL and ABORT
 * jump the queue. A stream takes nothing after its end. To a plain `{ write, end }` they are signals that come at any time.
 */
export function connect({ sink: given }: DuplexLike, onFailure: (thrown: unknown) => void): Port {
  if (typeof given === 'function' && 'onDrain' in given) return given as Sink
  const queue = createBoundedPushable({ maxBufferedFrames: null })
  const attempt = (action: () => unknown): void => void new Promise((resolve) => resolve(action())).catch(onFailure)
  const isStream = typeof given !== 'function' && isStreamSink(given)
  const sink = typeof given === 'function' ? (given as Partial<PushSink>) : toPushSink(given, onFailure)
  let isEnded = false

  if (typeof given === 'function') attempt(() => given(queue))
  else {
    queue.pipe({
      write: (frame) => attempt(() => sink.write!(frame)),
      end: (error) => ((isEnded = true), attempt(() => sink.end!(error))),
      onDrain: (resume) => sink.onDrain?.(resume),
      // A sink that cannot say when to resume would hold its input back for ever.
      get paused() {
        return sink.onDrain !== undefined && sink.paused
      },
    })
  }

  return {
    write(frame) {
      if (!isControl(frame) || !sink.write) queue.write(frame)
      else if (!(isStream && isEnded)) attempt(() => sink.write!(frame))
    },
    end: queue.end,
    onDrain: queue.onDrain,
    get paused() {
      return queue.getBufferedFrameCount() >= READ_AHEAD_FRAMES
    },
  }
}

/**
 * Where the stage behind a port is at hand, makes each exchange a part of its caller's run, as if that stage were called
 * directly. The duplex keeps its own signal and inbox, and its own context if it has one.
 */
export function joinCaller(port: Port, caller: () => Run | undefined): void {
  port.use?.((stage) => (input, own) => {
    const outer = caller()
    if (!outer?.scope || !own?.scope) return stage(input, own)
    const { context = outer.scope.context } = own.scope
    // Any stop reaches the duplex as a CANCEL, so only the caller knows whether anyone reads on.
    const stop = eitherStop(outer.scope.stop, own.scope.stop)
    return stage(input, { ...outer, signal: own.signal, inbox: own.inbox, scope: { ...outer.scope, stop, context } })
  })
}
