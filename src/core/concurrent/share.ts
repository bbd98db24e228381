import type { Frame, Frames } from '../../frames/types.ts'
import { closeQuietly, iteratorOf } from '../../streams/abortable.ts'
import { createBoundedPushable, type BoundedPushable } from '../../streams/bounded-pushable.ts'

const POLICIES = ['wait', 'drop-oldest', 'error'] as const

export interface ReaderOptions {
  /** How far this reader may fall behind the fastest: 100 frames by default. */
  maxBufferedFrames?: number
  /**
   * What happens then. `'wait'` (the default) holds back the run and every reader, `'drop-oldest'` loses
   * this reader's oldest frames, and `'error'` ends this reader with an error and lets the others go on.
   */
  whenSlow?: (typeof POLICIES)[number]
}

export interface Shared {
  /** A reader of every frame from now on. Make all readers before reading, for each to see the whole run. */
  reader(options?: ReaderOptions): AsyncIterableIterator<Frame>
}

/** One run for several readers. It goes at the pace of the fastest, and is closed when the last has left. */
export function share(frames: Frames): Shared {
  const readers = new Map<BoundedPushable, { waits: boolean }>()
  let source: AsyncIterator<Frame> | undefined
  let ending: { error?: Error } | undefined
  let pumping = false

  async function pump(): Promise<void> {
    if (pumping || ending) return
    pumping = true
    try {
      while ([...readers.keys()].some(({ paused }) => !paused)) {
        const next = await (source ??= iteratorOf(frames)).next()
        if (next.done) return finish()
        await Promise.all([...readers].map(([outlet, { waits }]) => deliver(next.value, outlet, waits)))
      }
    } catch (thrown) {
      finish(thrown as Error)
    } finally {
      pumping = false
    }
  }

  async function deliver(frame: Frame, outlet: BoundedPushable, waits: boolean): Promise<void> {
    if (waits) await outlet.push(frame)
    else outlet.write(frame)
    if (outlet.ended) await leave(outlet)
  }

  function finish(error?: Error): void {
    ending ??= { error }
    for (const outlet of readers.keys()) outlet.end(error)
    readers.clear()
  }

  async function leave(outlet: BoundedPushable): Promise<void> {
    if (!readers.delete(outlet) || readers.size > 0) return
    finish()
    const closing = closeQuietly((source ??= iteratorOf(frames)))
    if (!pumping) await closing // A generator's `return()` queues behind a stalled read.
  }

  function reader({ maxBufferedFrames, whenSlow = 'wait' }: ReaderOptions = {}): AsyncIterableIterator<Frame> {
    if (!POLICIES.includes(whenSlow)) throw new RangeError(`whenSlow must be one of ${POLICIES.join(', ')}`)
    const waits = whenSlow === 'wait'
    const outlet = createBoundedPushable({ maxBufferedFrames, overflowStrategy: waits ? undefined : whenSlow })
    const iterator = outlet[Symbol.asyncIterator]()
    outlet.onDrain(() => void pump())
    if (ending) outlet.end(ending.error)
    else readers.set(outlet, { waits })

    const reading: AsyncIterableIterator<Frame> = {
      next: () => iterator.next(),
      async return() {
        const done = await iterator.return!()
        await leave(outlet)
        return done
      },
      [Symbol.asyncIterator]: () => reading,
    }
    return reading
  }

  return { reader }
}
