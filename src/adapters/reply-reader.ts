import type { Frame } from '../frames/types.ts'
import { DONE } from '../streams/abortable.ts'
import { Pulled, type Reader } from '../streams/pull.ts'
import type { Bound } from './bound-thinking.ts'
import type { Connection } from './connection.ts'
import type { Reply } from './reply.ts'

/** The frames of a reply until it is complete. The connection is read only when the last read's frames have been taken. */
export class ReplyReader<Chunk> extends Pulled {
  #frames: Frame[] = []
  #taken = 0
  #reader: Reader | undefined
  readonly #connection: Connection<Chunk>
  readonly #reply: Reply
  readonly #feed: (chunk: Chunk | undefined) => void
  readonly #signal: AbortSignal | undefined
  readonly #bound: Bound | undefined

  constructor(
    connection: Connection<Chunk>,
    reply: Reply,
    feed: (chunk: Chunk | undefined) => void,
    signal: AbortSignal | undefined,
    bound: Bound | undefined,
  ) {
    super()
    this.#connection = connection
    this.#reply = reply
    this.#feed = feed
    this.#signal = signal
    this.#bound = bound
  }

  readInto(reader: Reader): void {
    if (this.#taken < this.#frames.length && !this.#signal?.aborted) {
      const frame = this.#frames[this.#taken++]!
      return reader.resolve({ done: false, value: this.#bound?.stamp(frame) ?? frame })
    }
    if (this.#reply.isComplete) return reader.resolve(DONE)
    this.#reader = reader
    this.#connection.read().then(this.#onChunk, this.#onFailure)
  }

  /** The connection is its owner's to close. */
  return(): Promise<IteratorResult<Frame>> {
    return Promise.resolve(DONE)
  }

  readonly #onChunk = (chunk: Chunk | undefined): void => {
    try {
      this.#feed(chunk)
    } catch (thrown) {
      return this.#onFailure(thrown)
    }
    this.#frames = this.#reply.take()
    this.#taken = 0
    this.readInto(this.#reader!)
  }

  readonly #onFailure = (thrown: unknown): void => this.#reader!.reject(thrown)
}
