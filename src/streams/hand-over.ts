import { DONE, iteratorOf } from './abortable.ts'
import { openPulled, Pulled, type Reader } from './pull.ts'

type Source<T> = AsyncIterable<T> | Iterable<T>

/**
 * Yields what `opening` yields, and then the items of the source that it returns.
 * Unlike a closing `yield*`, it steps out of the way, and makes no promise for each of those items.
 */
export function handOver<T>(opening: AsyncGenerator<T, Source<T> | undefined>): AsyncIterableIterator<T> {
  return new HandOver(opening)
}

class HandOver<T> extends Pulled<T> {
  #opening: AsyncGenerator<T, Source<T> | undefined> | undefined
  #rest: Pulled<T> | undefined

  constructor(opening: AsyncGenerator<T, Source<T> | undefined>) {
    super()
    this.#opening = opening
  }

  readInto(reader: Reader<T>): void {
    if (this.#rest) return this.#rest.readInto(reader)
    this.#opening!.next().then(
      (next) => (next.done ? this.#readRest(next.value, reader) : reader.resolve(next)),
      (thrown: unknown) => reader.reject(thrown),
    )
  }

  /** The rest is read in the tick in which it takes over, so that no later read comes first. */
  #readRest(source: Source<T> | undefined, reader: Reader<T>): void {
    if (source) {
      try {
        this.#rest = openPulled(iteratorOf(source))
      } catch (thrown) {
        return reader.reject(thrown)
      }
      this.#opening = undefined // Even a finished generator holds on to its variables.
    }
    if (this.#rest) this.#rest.readInto(reader)
    else reader.resolve(DONE)
  }

  async return(): Promise<IteratorResult<T>> {
    await this.#opening?.return(undefined)
    await this.#rest?.return()
    return DONE
  }
}

/** The items of a source that is opened at the first read. A throw from `open` rejects that read. */
export function whenRead<T>(open: () => Source<T>): AsyncIterableIterator<T> {
  return new WhenRead(open)
}

class WhenRead<T> extends Pulled<T> {
  #open: (() => Source<T>) | undefined
  #source: Pulled<T> | undefined

  constructor(open: () => Source<T>) {
    super()
    this.#open = open
  }

  override opened(): Pulled<T> {
    const open = this.#open
    this.#open = undefined
    if (open) this.#source = openPulled(iteratorOf(open()))
    return this.#source ?? this
  }

  readInto(reader: Reader<T>): void {
    try {
      this.opened()
    } catch (thrown) {
      return reader.reject(thrown)
    }
    if (this.#source) this.#source.readInto(reader)
    else reader.resolve(DONE)
  }

  async return(): Promise<IteratorResult<T>> {
    this.#open = undefined
    await this.#source?.return()
    return DONE
  }
}
