/** Frames as Node streams of objects. */
import { Readable } from 'node:stream'
import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import { readStream } from '../streams/stream-source.ts'
import { owned } from './web-streams.ts'

/** Frames as a Node stream in object mode, with backpressure. Destroying it stops their source. */
export function toNodeStream(frames: FrameInput): Readable {
  return Readable.from(owned(frames))
}

/** The frames of a Node stream in object mode. Leaving them destroys it. */
export function fromNodeStream(stream: Readable): Frames {
  if (!stream.readableObjectMode) throw new TypeError('fromNodeStream: the stream must be in object mode')
  return owned(readStream<Frame>(stream))
}
