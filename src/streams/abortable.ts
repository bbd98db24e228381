import { noop, onAbort } from './signals.ts'

type AnyIterable<T> = AsyncIterable<T> | Iterable<T>

export const DONE: IteratorReturnResult<undefined> = Object.freeze({ done: true, value: undefined })

/** What it means when a function comes in place of frames. */
export const LAYER_AS_STAGE =
  "A layer was used as a stage. It belongs in wrap, or in one of an agent's lists of layers. " +
  'If this is a function that makes a stage, it was not called'

export function iteratorOf<T>(source: AnyIterable<T>): AsyncIterator<T> {
  if (Symbol.asyncIterator in source) return source[Symbol.asyncIterator]()
  if (!(Symbol.iterator in source)) throw new TypeError(describeNonStream(source))
  return (async function* () {
    yield* source
  })()
}

function describeNonStream(value: unknown): string {
  if (typeof value === 'function') return LAYER_AS_STAGE
  if (value instanceof Promise) return 'A stage gave a promise, and not frames. Write it as an async function*'
  return 'A stream must be iterable. For a single frame, give [frame]'
}

/** Closes an iterator. It never rejects: a failure to clean up has no reader left to hear it. */
export async function closeQuietly(iterator: AsyncIterator<unknown> | undefined): Promise<void> {
  try {
    await iterator?.return?.()
  } catch {}
}

/**
 * Reads `source` until the signal fires, then ends, even in the middle of a read.
 * The source is closed but not waited for, since a generator's `return()` queues behind a stalled read.
 */
export async function* abortable<T>(
  source: AsyncIterable<T> | Iterable<T>,
  signal: AbortSignal | undefined,
): AsyncGenerator<T> {
  const iterator = iteratorOf(source)
  let interrupt: (result: IteratorResult<T>) => void = noop
  const stopListening = onAbort(signal, () => interrupt(DONE))
  try {
    while (!signal?.aborted) {
      const next = await new Promise<IteratorResult<T>>((resolve, reject) => {
        interrupt = resolve
        Promise.resolve(iterator.next()).then(resolve, reject)
      })
      if (next.done) return
      yield next.value
    }
  } finally {
    stopListening()
    const closing = closeQuietly(iterator)
    if (!signal?.aborted) await closing
  }
}
