/**
 * Reading by callbacks. A read through a row of iterators makes promises in each. Where they are `Pulled`, the item is
 * handed from one to the next by a call, and only the ends of the row make promises.
 *
 * What every model call makes several of is a class. A thousand waiting runs then hold fields in place of most closures.
 */
import type { Frame } from '../frames/types.ts'
import { DONE } from './abortable.ts'

export interface Reader<Item = Frame> {
  resolve(next: IteratorResult<Item>): void
  reject(thrown: unknown): void
}

export abstract class Pulled<Item = Frame> implements AsyncIterableIterator<Item> {
  /** One read. It may answer before it returns, so a reader that read again from inside `resolve` would recurse. */
  abstract readInto(reader: Reader<Item>): void
  abstract return(): Promise<IteratorResult<Item>>

  /** For a reader that is about to read: what gives the items from here on, past any stand-in. It may throw. */
  opened(): Pulled<Item> {
    return this
  }

  next(): Promise<IteratorResult<Item>> {
    return new Promise((resolve, reject) => this.readInto({ resolve, reject }))
  }

  [Symbol.asyncIterator](): this {
    return this
  }
}

/** Any iterator, for a reader that is about to read. Whoever has replaced a `next` or a `return` is not passed by. */
export function openPulled<Item>(source: AsyncIterator<Item>): Pulled<Item> {
  const isAsMade = source.next === Pulled.prototype.next && !Object.hasOwn(source, 'return')
  return isAsMade ? (source as Pulled<Item>).opened() : new ByPromises(source)
}

class ByPromises<Item> extends Pulled<Item> {
  readonly #source: AsyncIterator<Item>

  constructor(source: AsyncIterator<Item>) {
    super()
    this.#source = source
  }

  readInto(reader: Reader<Item>): void {
    let read: Promise<IteratorResult<Item>>
    try {
      read = Promise.resolve(this.#source.next())
    } catch (thrown) {
      return reader.reject(thrown)
    }
    read.then(
      (next) => reader.resolve(next),
      (thrown: unknown) => reader.reject(thrown),
    )
  }

  async return(): Promise<IteratorResult<Item>> {
    await this.#source.return?.()
    return DONE
  }
}

/**
 * A reader for one answer, for a source that is in the middle of its own work when it answers. It hears in a later tick,
 * and in the async context in which it was made, whoever answers.
 */
export function later<Item>(reader: Reader<Item>): Reader<Item> {
  let settlers!: Reader<Item>
  new Promise<IteratorResult<Item>>((resolve, reject) => (settlers = { resolve, reject })).then(
    (next) => reader.resolve(next),
    (thrown: unknown) => reader.reject(thrown),
  )
  return settlers
}
