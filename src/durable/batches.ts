import { createBoundedPushable } from '../streams/bounded-pushable.ts'
import { sleep, systemClock, type Clock } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'

const MAX_BATCH = 1000

/**
 * Groups what arrives while the reader is busy, in at most one batch each `intervalMs`. After a quiet spell an
 * item leaves at once. It reads ahead by one full batch at most, and a full batch does not wait.
 */
export async function* batches<T>(
  source: AsyncIterable<T>,
  intervalMs: number,
  clock: Clock = systemClock,
): AsyncGenerator<T[]> {
  const buffer = createBoundedPushable<T>({ maxBufferedFrames: MAX_BATCH })
  const filling = (async () => {
    for await (const item of source) if (!(await buffer.push(item))) break
  })().finally(() => buffer.end())
  filling.catch(noop)

  const reader = buffer[Symbol.asyncIterator]()
  for await (const first of { [Symbol.asyncIterator]: () => reader }) {
    const nextAt = clock.now() + intervalMs
    const batch: T[] = [first]
    while (batch.length < MAX_BATCH && buffer.getBufferedFrameCount() > 0) batch.push((await reader.next()).value as T)
    yield batch
    const isDue = buffer.ended || buffer.getBufferedFrameCount() >= MAX_BATCH || clock.now() >= nextAt
    if (!isDue) await sleep(nextAt - clock.now(), undefined, clock)
  }
  await filling
}
