import { isTerminal } from '../frames/guards.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { iteratorOf } from '../streams/abortable.ts'
import { isNodeSource, isWebSource, type NodeSource } from '../streams/stream-source.ts'

/** The frames of a duplex's next exchange, terminal included. The duplex stays open. */
export async function* nextExchange(
  duplex: { source: Frames | ReadableStream<Frame> } | { readable: ReadableStream<Frame> } | NodeSource<Frame>,
): AsyncGenerator<Frame> {
  const source = isNodeSource<Frame>(duplex) ? duplex : 'source' in duplex ? duplex.source : duplex.readable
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
