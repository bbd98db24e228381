import type { Frame } from '../frames/types.ts'

/** A reader that is written to. It sets `paused` to hold its source back. */
export interface PushSink<T = Frame> {
  write(frame: T): void
  end(error?: Error): void
  abort?(error?: Error): void
  readonly paused?: boolean
  /** Takes the callback that resumes its source. Without this, call the source's `resume()` yourself. */
  onDrain?(resume: () => void): void
}

/** What is used of a Node `Writable` in object mode. */
export interface NodeSink<T = Frame> {
  write(frame: T): unknown
  end(): unknown
  destroy(error?: Error): unknown
  on(event: string, listener: (error?: Error) => void): unknown
  readonly writable: boolean
  readonly writableLength: number
  readonly writableNeedDrain: boolean
  readonly writableObjectMode: boolean
  readonly errored?: Error | null
}

/** Anything that frames can be piped to. */
export type AnySink<T = Frame> = PushSink<T> | NodeSink<T> | WritableStream<T>

export function isStreamSink<T>(sink: AnySink<T>): sink is NodeSink<T> | WritableStream<T> {
  return 'getWriter' in sink || 'writableNeedDrain' in sink
}

/** A push sink for any sink. `onGone` hears when a stream fails or closes by itself. Nothing is written after that. */
export function toPushSink<T>(sink: AnySink<T>, onGone: (error: Error) => void): PushSink<T> {
  if (!isStreamSink(sink)) return sink
  return 'getWriter' in sink ? fromWebSink(sink, onGone) : fromNodeSink(sink, onGone)
}

const closedEarly = (): Error => new Error('The stream that was being written to has closed')

function fromNodeSink<T>(stream: NodeSink<T>, onGone: (error: Error) => void): PushSink<T> {
  if (!stream.writableObjectMode) throw new TypeError('A Node stream must be in object mode to take frames')
  let isEnded = false
  let isAborted = false
  const gone = (error = stream.errored): void => (isAborted ? undefined : onGone(error ?? closedEarly()))
  // The last writes may still fail after the end.
  stream.on('error', gone)
  stream.on('close', () => isEnded || gone())
  function abort(error?: Error): void {
    isAborted = true
    stream.destroy(error)
  }
  return {
    write: (frame) => (stream.writable ? void stream.write(frame) : gone()),
    end(error) {
      isEnded = true
      if (!error) return stream.writable ? void stream.end() : undefined
      // Destroying a stream discards its buffer, so what was written goes first.
      if (!stream.writable || stream.writableLength === 0) return abort(error)
      stream.on('prefinish', () => abort(error))
      stream.end()
    },
    abort,
    onDrain: (resume) => void stream.on('drain', () => resume()),
    get paused() {
      return stream.writableNeedDrain
    },
  }
}

function fromWebSink<T>(stream: WritableStream<T>, onGone: (error: Error) => void): PushSink<T> {
  const writer = stream.getWriter()
  let isAborted = false
  let written: Promise<unknown> = Promise.resolve()
  let resume = (): void => {}
  const gone = (error: unknown): void => (isAborted ? undefined : onGone((error as Error | undefined) ?? closedEarly()))
  writer.closed.catch(gone)
  return {
    write(frame) {
      written = writer.write(frame).then(() => resume(), gone)
    },
    end(error) {
      isAborted = error !== undefined
      written.then(() => (error ? writer.abort(error) : writer.close())).catch(gone)
    },
    abort(error) {
      isAborted = true
      writer.abort(error).catch(gone)
    },
    onDrain: (callback) => void (resume = callback),
    get paused() {
      // A stream whose high-water mark is 0 never asks for more, so one write at a time is always allowed.
      return (writer.desiredSize ?? -1) < 0
    },
  }
}
