/** Frames as web streams of objects. Closing the far end reaches the source even in the middle of a read. */
import { supervise, type Supervised } from '../core/supervise.ts'
import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import { closeQuietly, iteratorOf } from '../streams/abortable.ts'
import { readStream } from '../streams/stream-source.ts'

/** The source is closed even if it was never read, since a run may hold something from the moment it is made. */
export function owned(frames: FrameInput): Supervised {
  const iterator = iteratorOf(frames)
  const onClose = (): void => void closeQuietly(iterator)
  return supervise(() => ({ [Symbol.asyncIterator]: () => iterator }), { manyExchanges: true, onClose })
}

/** A web stream that reads nothing ahead. `cancel` must end a read that is under way. */
export function pulledStream<Item>(items: AsyncIterable<Item>, cancel: () => unknown): ReadableStream<Item> {
  const iterator = items[Symbol.asyncIterator]()
  let isCancelled = false
  return new ReadableStream<Item>(
    {
      async pull(controller) {
        const next = await iterator.next()
        if (isCancelled) return
        if (next.done) controller.close()
        else controller.enqueue(next.value)
      },
      async cancel() {
        isCancelled = true
        await cancel()
      },
    },
    { highWaterMark: 0 },
  )
}

/** A web stream of what `convert` makes of the frames. */
export function convertedStream<Item>(
  frames: FrameInput,
  convert: (frames: Frames) => AsyncIterable<Item>,
): ReadableStream<Item> {
  const source = owned(frames)
  return pulledStream(convert(source), () => source.return())
}

/** Frames as a web stream, with backpressure. Cancelling it stops their source. */
export function toWebStream(frames: FrameInput): ReadableStream<Frame> {
  return convertedStream(frames, (same) => same)
}

/** The frames of a web stream. Leaving them cancels it. */
export function fromWebStream(stream: ReadableStream<Frame>): Frames {
  return owned(readStream(stream))
}
