import type { Frame, FrameInput } from '../frames/types.ts'
import { closeQuietly, iteratorOf } from '../streams/abortable.ts'
import { LATE, within } from './waiting.ts'

export type Reading = { frame: Frame } | { thrown: unknown } | 'ended' | 'silent'

export interface Reader {
  /** Waits up to `ms`. A read that is still pending then serves the next call, so nothing is lost. */
  read(ms: number): Promise<Reading>
  /** Makes a frame the next to be read. */
  unread(frame: Frame): void
  close(ms: number): Promise<void>
}

/** Reads a source one frame at a time, and never waits for ever. `enter` goes around each call of the source. */
export function createReader(source: FrameInput, enter = <T>(work: () => T): T => work()): Reader {
  const iterator = iteratorOf(source)
  let pending: Promise<Reading> | undefined

  async function pull(): Promise<Reading> {
    try {
      const { done, value } = await enter(() => iterator.next())
      return done ? 'ended' : { frame: value }
    } catch (thrown) {
      return { thrown }
    }
  }

  return {
    async read(ms) {
      const reading = await within(ms, (pending ??= pull()))
      if (reading === LATE) return 'silent'
      pending = undefined
      return reading
    },
    unread: (frame) => void (pending = Promise.resolve({ frame })),
    async close(ms) {
      const closing = enter(() => closeQuietly(iterator))
      await within(ms, closing)
    },
  }
}
