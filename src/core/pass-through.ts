/**
 * For a layer on the path of every frame. Resuming an async generator costs several promises, so here it sleeps
 * while the frames that it has no use for go by, with no promise at all.
 */
import Queue from 'yocto-queue'
import { truncated } from '../frames/errors.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frame, FrameInput, Terminal } from '../frames/types.ts'
import { closeQuietly, DONE, iteratorOf } from '../streams/abortable.ts'
import { openPulled, Pulled, type Reader } from '../streams/pull.ts'

/** A reply whose frames go straight to the reader, up to the next one that is wanted. */
export interface Passage {
  source: AsyncIterator<Frame>
  isWanted(frame: Frame): boolean
  /** Hears that the reader may have to wait for its frame. It must not throw. */
  onWait?(): void
}

/** A generator for `passingThrough`. Yielding a passage gives its next wanted frame, or nothing at its end. */
export type Passing<Outcome = unknown> = AsyncGenerator<Frame | Passage, Outcome, Frame | undefined>

/**
 * For a generator inside `passingThrough` to yield. Frames of `reply` then go straight to the reader, and the `yield`
 * gives the next one for which `isWanted` holds, or nothing at the end. `isWanted` sees every frame once. Read one
 * reply to its end before you begin another.
 */
export function passUntil(reply: FrameInput, isWanted: (frame: Frame) => boolean): Passage {
  return { source: iteratorOf(reply), isWanted }
}

/** As `forward`, inside `passingThrough`: passes on a reply except for its terminal, which it returns. */
export async function* passReply(reply: FrameInput, onFrame?: (frame: Frame) => void): Passing<Terminal> {
  const rest = passUntil(reply, (frame) => isTerminal(frame) || (onFrame?.(frame), false))
  let terminal: Terminal | undefined
  for (let frame; (frame = yield rest);) terminal ??= frame as Terminal
  return terminal ?? truncated('harness')
}

/**
 * Makes a layer's generator cheaper for each frame. With `passReply` or `passUntil`, frames that it has no use for go to
 * the reader without resuming it. The inner reply is closed when the reader leaves or the generator ends.
 *
 * @example
 * const layer: Layer = (inner) =>
 *   answer(passingThrough(async function* (request, run) {
 *     yield yield* passReply(inner(requestFrames(request), run))
 *   }))
 */
export function passingThrough<Args extends unknown[]>(
  body: (...args: Args) => Passing,
): (...args: Args) => AsyncIterableIterator<Frame> {
  return (...args) => {
    const generator = body(...args)
    if (Symbol.asyncIterator in Object(generator)) return new Driver(generator)
    throw new TypeError('passingThrough: the body must be an async function*')
  }
}

/** It is the reader of the passage at which its generator sleeps. */
class Driver extends Pulled implements Reader {
  /** Some call has its turn. As with a generator, others wait behind it, in order. */
  #isBusy = false
  #waiting: Queue<() => void> | undefined
  /** The reader of the read under way. */
  #reader: Reader | undefined
  #passage: Passage | undefined
  /** The source that has not ended. */
  #open: Pulled | undefined
  readonly #generator: Passing

  constructor(generator: Passing) {
    super()
    this.#generator = generator
  }

  readInto(reader: Reader): void {
    if (this.#isBusy) this.#wait(reader)
    else this.#read(reader)
  }

  resolve(next: IteratorResult<Frame>): void {
    let isWanted = true
    try {
      if (next.done) this.#open = undefined
      else isWanted = this.#passage!.isWanted(next.value)
    } catch (thrown) {
      return this.reject(thrown)
    }
    if (isWanted) this.#resume(this.#generator.next(next.done ? undefined : next.value))
    else this.#endRead().resolve(next)
  }

  reject(thrown: unknown): void {
    this.#resume(this.#close().then(() => this.#generator.throw(thrown)))
  }

  async return(): Promise<IteratorResult<Frame>> {
    if (this.#isBusy) {
      await this.#turn()
      this.#endTurn()
    }
    const source = this.#open
    this.#passage = this.#open = undefined
    try {
      await source?.return()
    } finally {
      await this.#generator.return(undefined)
    }
    return DONE
  }

  #read(reader: Reader): void {
    this.#isBusy = true
    this.#reader = reader
    if (!this.#passage) return this.#resume(this.#generator.next())
    this.#open!.readInto(this)
    if (this.#reader as Reader | undefined) (this.#passage as Passage | undefined)?.onWait?.()
  }

  #resume(step: ReturnType<Passing['next']>): void {
    this.#passage = undefined
    step.then(
      (next) => this.#onStep(next),
      (thrown: unknown) => this.#close().then(() => this.#endRead().reject(thrown)),
    )
  }

  #onStep(step: IteratorResult<Frame | Passage>): void {
    if (step.done && this.#open) return void this.#close().then(() => this.#endRead().resolve(DONE))
    if (step.done) return this.#endRead().resolve(DONE)
    if (!('isWanted' in Object(step.value))) return this.#endRead().resolve(step as IteratorResult<Frame>)
    this.#passage = step.value as Passage
    try {
      this.#passage.onWait?.()
      this.#open = openPulled(this.#passage.source)
    } catch (thrown) {
      return this.reject(thrown)
    }
    this.#open.readInto(this)
  }

  #endRead(): Reader {
    const reader = this.#reader!
    this.#reader = undefined
    this.#endTurn()
    return reader
  }

  #endTurn(): void {
    const wake = this.#waiting?.dequeue()
    if (wake) wake()
    else this.#isBusy = false
  }

  #turn(): Promise<void> {
    return new Promise((wake) => (this.#waiting ??= new Queue()).enqueue(wake))
  }

  #wait(reader: Reader): void {
    void this.#turn().then(() => this.#read(reader))
  }

  #close(): Promise<void> {
    const source = this.#open
    this.#open = undefined
    return closeQuietly(source)
  }
}
