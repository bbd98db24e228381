import { isTerminal } from '../frames/guards.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { iteratorOf } from '../streams/abortable.ts'
import { isNodeSource, isWebSource } from '../streams/stream-source.ts'

/** The frames of a duplex's next exchange, terminal included. The duplex stays open. */
export async function* nextExchange({ source }: { source: Frames | ReadableStream<Frame> }): AsyncGenerator<Frame> {
  for await (const frame of keptOpen(source)) {
    yield frame
    if (isTerminal(frame)) return
  }
}

function keptOpen(source: Frames | ReadableStream<Frame>): Frames {
  if (isWebSource<Frame>(source)) return source.values({ preventCancel: true })
  if (isNodeSource<Frame>(source)) return source.iterator({ destroyOnReturn: false })
  const iterator = 'next' in source ? (source as AsyncIterableIterator<Frame>) : iteratorOf(source)
  return { [Symbol.asyncIterator]: () => ({ next: () => iterator.next() }) }
}
