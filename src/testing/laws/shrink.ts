import type { Frame } from '../../frames/types.ts'
import { isPiece, withText } from '../../frames/pieces.ts'
import { ownTimeMs } from '../waiting.ts'

/** A slow stage gets a larger example rather than a longer wait. */
const BUDGET_MS = 1000

/** Takes frames out of an input, then characters out of its text, for as long as `retry` still finds the fault. */
export async function shrink<Found>(
  input: Frame[],
  finding: Found,
  retry: (smaller: Frame[]) => Promise<Found | undefined>,
): Promise<{ input: Frame[]; finding: Found }> {
  const deadline = ownTimeMs() + BUDGET_MS

  /** Removes ever shorter runs of items, but never the last item. */
  async function reduce<Item>(items: Item[], toInput: (items: Item[]) => Frame[]): Promise<void> {
    for (let size = items.length >> 1; size > 0; size >>= 1) {
      for (let start = 0; start < items.length && size < items.length && ownTimeMs() < deadline;) {
        const fewer = items.toSpliced(start, size)
        const candidate = toInput(fewer)
        const found = await retry(candidate).catch(() => undefined)
        if (found) [items, input, finding] = [fewer, candidate, found]
        else start += size
      }
    }
  }

  await reduce(input, (frames) => frames)
  for (const [index, frame] of input.entries()) {
    if (!isPiece(frame)) continue
    await reduce(Array.from(frame.content.text), (rest) => input.with(index, withText(frame, rest.join(''))))
  }
  return { input, finding }
}
