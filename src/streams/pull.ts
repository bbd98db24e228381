/**
 * Reading by callbacks. A read through a row of iterators makes promises in each. Where they are `Pulled`, the item is
 * handed from one to the next by a call, and only the ends of the row make promises.
 *
 * What every model call makes several of is a class. A thousand waiting runs then hold fields, and no closures.
 */
import type { Frame } from '../frames/types.ts'

export interface Reader<Item = Frame> {
  resolve(next: IteratorResult<Item>): void
  reject(thrown: unknown): void
}

export abstract class Pulled<Item = Frame> implements AsyncIterableIterator<Item> {
  /** One read. It may answer before it returns, so a reader that read again from inside `resolve` would recurse. */
  abstract readInto(reader: Reader<Item>): void
  abstract return(): Promise<IteratorResult<Item>>

  next(): Promise<IteratorResult<Item>> {
    return new Promise((resolve, reject) => this.readInto({ resolve, reject }))
  }

  [Symbol.asyncIterator](): this {
    return this
  }
}

/** Reads one item of any iterator. Whoever has replaced a `next` is not passed by. */
export function pullFrom<Item>(source: AsyncIterator<Item>, reader: Reader<Item>): void {
  if (source.next === Pulled.prototype.next) (source as Pulled<Item>).readInto(reader)
  else awaitFrom(source, reader)
}

/** The same through a promise, so that the item never comes before this returns. */
export function awaitFrom<Item>(source: AsyncIterator<Item>, reader: Reader<Item>): void {
  try {
    Promise.resolve(source.next()).then(
      (next) => reader.resolve(next),
      (thrown: unknown) => reader.reject(thrown),
    )
  } catch (thrown) {
    reader.reject(thrown)
  }
}

/** A reader that hears in a later tick, for a source that is in the middle of its own work when it answers. */
export function later<Item>(reader: Reader<Item>): Reader<Item> {
  return {
    resolve: (next) => void Promise.resolve().then(() => reader.resolve(next)),
    reject: (thrown) => void Promise.resolve().then(() => reader.reject(thrown)),
  }
}
