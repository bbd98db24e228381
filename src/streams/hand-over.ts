import { DONE, iteratorOf } from './abortable.ts'

/**
 * Yields what `opening` yields, and then the items of the source that it returns.
 * Unlike a closing `yield*`, it steps out of the way, and adds no cost to each of those items.
 */
export function handOver<T>(
  opening: AsyncGenerator<T, AsyncIterable<T> | Iterable<T> | undefined> | undefined,
): AsyncIterableIterator<T> {
  let rest: AsyncIterator<T> | undefined

  async function open(): Promise<IteratorResult<T>> {
    const next = await opening!.next()
    if (!next.done) return next
    if (next.value) {
      rest = iteratorOf(next.value)
      opening = undefined // Even a finished generator holds on to its variables.
    }
    return rest ? rest.next() : DONE
  }

  const iterator: AsyncIterableIterator<T> = {
    next: () => (rest ? rest.next() : open()),
    async return() {
      await opening?.return(undefined)
      await rest?.return?.()
      return DONE
    },
    [Symbol.asyncIterator]: () => iterator,
  }
  return iterator
}

/** The items of a source that is opened at the first read. A throw from `open` rejects that read. */
export function whenRead<T>(open: () => AsyncIterable<T> | Iterable<T>): AsyncIterableIterator<T> {
  let opening: typeof open | undefined = open
  let source: AsyncIterator<T> | undefined

  const iterator: AsyncIterableIterator<T> = {
    next() {
      if (source) return source.next()
      const begin = opening
      opening = undefined
      try {
        if (!begin) return Promise.resolve(DONE)
        source = iteratorOf(begin())
        const first = source.next()
        // In a row of these, later reads go straight to the last source.
        iterator.next = source.next.bind(source)
        return first
      } catch (thrown) {
        return Promise.reject(thrown as Error)
      }
    },
    async return() {
      opening = undefined
      await source?.return?.()
      return DONE
    },
    [Symbol.asyncIterator]: () => iterator,
  }
  return iterator
}
