/**
 * For a layer on the path of every frame. Resuming an async generator costs several promises, so here it sleeps
 * while the frames that it has no use for go by, at one promise each.
 */
import { truncated } from '../frames/errors.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frame, FrameInput, Terminal } from '../frames/types.ts'
import { closeQuietly, DONE, iteratorOf } from '../streams/abortable.ts'
import { noop } from '../streams/signals.ts'

/** A reply whose frames go straight to the reader, up to the next one that is wanted. */
export interface Passage {
  source: AsyncIterator<Frame>
  isWanted(frame: Frame): boolean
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
  return (...args) => drive(body(...args))
}

type Next = IteratorResult<Frame>

function drive(generator: Passing): AsyncIterableIterator<Frame> {
  /** The passage at which the generator sleeps, and the source that has not ended. */
  let passage: Passage | undefined
  let open: AsyncIterator<Frame> | undefined
  /** The read under way. As with a generator, other calls wait behind it. */
  let reading: Promise<Next> | undefined

  function read(): Promise<Next> {
    try {
      return Promise.resolve(open!.next()).then(onRead, onThrow)
    } catch (thrown) {
      return onThrow(thrown)
    }
  }

  function onRead(next: Next): Next | Promise<Next> {
    try {
      if (next.done) open = undefined
      else if (!passage!.isWanted(next.value)) return give(next)
    } catch (thrown) {
      return onThrow(thrown)
    }
    return resume(generator.next(next.done ? undefined : next.value))
  }

  const onThrow = (thrown: unknown): Promise<Next> => resume(close().then(() => generator.throw(thrown)))

  function resume(step: ReturnType<Passing['next']>): Promise<Next> {
    passage = undefined
    return step.then(onStep, onFailure)
  }

  function onStep(step: IteratorResult<Frame | Passage>): Next | Promise<Next> {
    if (step.done && open) return close().then(() => onStep(step))
    if (step.done || !('isWanted' in Object(step.value))) return give(step.done ? DONE : (step as Next))
    passage = step.value as Passage
    open = passage.source
    return read()
  }

  function give(result: Next): Next {
    reading = undefined
    return result
  }

  async function onFailure(thrown: unknown): Promise<never> {
    await close()
    reading = undefined
    throw thrown
  }

  function close(): Promise<void> {
    const source = open
    open = undefined
    return closeQuietly(source)
  }

  function next(): Promise<Next> {
    if (reading) return reading.then(next, next)
    return (reading = passage ? read() : resume(generator.next()))
  }

  async function leave(): Promise<Next> {
    while (reading) await reading.catch(noop)
    const source = open
    passage = open = undefined
    try {
      await source?.return?.()
    } finally {
      await generator.return(undefined)
    }
    return DONE
  }

  const iterator: AsyncIterableIterator<Frame> = { next, return: leave, [Symbol.asyncIterator]: () => iterator }
  return iterator
}
