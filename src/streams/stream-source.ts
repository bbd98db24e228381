/** Node and web streams as sources. Their own iterators cannot be closed in the middle of a read. */
import { DONE } from './abortable.ts'
import { noop } from './signals.ts'

/** What is used of a Node `Readable` in object mode. */
export interface NodeSource<T> extends AsyncIterable<T> {
  readonly readableObjectMode: boolean
  iterator(options: { destroyOnReturn: boolean }): AsyncIterableIterator<T>
  destroy(): unknown
}

export const isWebSource = <T>(source: object): source is ReadableStream<T> => 'getReader' in source
export const isNodeSource = <T>(source: object): source is NodeSource<T> => 'readableObjectMode' in source

/** Reads a stream. `return()` closes it at once. */
export function readStream<T>(stream: ReadableStream<T> | NodeSource<T>): AsyncIterableIterator<T> {
  const { next, close } = isWebSource<T>(stream) ? readWeb(stream) : readNode(stream)
  const iterator: AsyncIterableIterator<T> = {
    next,
    return: () => (close(), Promise.resolve(DONE)),
    [Symbol.asyncIterator]: () => iterator,
  }
  return iterator
}

interface Reading<T> {
  next(): Promise<IteratorResult<T>>
  close(): void
}

function readWeb<T>(stream: ReadableStream<T>): Reading<T> {
  const reader = stream.getReader()
  return { next: () => reader.read() as Promise<IteratorResult<T>>, close: () => void reader.cancel().catch(noop) }
}

function readNode<T>(stream: NodeSource<T>): Reading<T> {
  if (!stream.readableObjectMode) throw new TypeError('A Node stream must be in object mode to give frames')
  const iterator = stream[Symbol.asyncIterator]()
  return { next: () => iterator.next(), close: () => void stream.destroy() }
}
