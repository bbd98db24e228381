/** Frames as web and Node streams of objects. Closing the far end reaches the source even in the middle of a read. */
import { Readable } from 'node:stream'
import { ReadableStream as WebStream } from 'node:stream/web'
import { supervise, type Supervised } from '../core/supervise.ts'
import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import { closeQuietly, iteratorOf } from '../streams/abortable.ts'
import { readStream } from '../streams/stream-source.ts'

/** The source is closed even if it was never read, since a run may hold something from the moment it is made. */
function owned(frames: FrameInput): Supervised {
  const iterator = iteratorOf(frames)
  const onClose = (): void => void closeQuietly(iterator)
  return supervise(() => ({ [Symbol.asyncIterator]: () => iterator }), { manyExchanges: true, onClose })
}

/** A web stream of what `convert` makes of the frames. It reads nothing ahead. */
export function convertedStream<Item>(
  frames: FrameInput,
  convert: (frames: Frames) => AsyncIterable<Item>,
): ReadableStream<Item> {
  const source = owned(frames)
  const items = convert(source)[Symbol.asyncIterator]()
  const leave = (): Promise<IteratorResult<Item>> => source.return() as Promise<IteratorResult<Item>>
  return WebStream.from({ [Symbol.asyncIterator]: () => ({ next: () => items.next(), return: leave }) })
}

export function toWebStream(frames: FrameInput): ReadableStream<Frame> {
  return convertedStream(frames, (same) => same)
}

export function toNodeStream(frames: FrameInput): Readable {
  return Readable.from(owned(frames))
}

export function fromWebStream(stream: ReadableStream<Frame>): Frames {
  return owned(readStream(stream))
}

export function fromNodeStream(stream: Readable): Frames {
  if (!stream.readableObjectMode) throw new TypeError('fromNodeStream: the stream must be in object mode')
  return owned(readStream<Frame>(stream))
}
