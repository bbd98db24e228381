import { sleep } from './clock.ts'

/** About 10 ms of parsing. Slices are cut by size and not by time, so a short session never waits for a timer. */
const SLICE_CHARS = 2 ** 21
const CHARS_PER_ITEM = 1024

/** Visits each item, and lets the event loop turn between slices. `visit` may give the size of what it handled. */
export async function inSlices<Item>(items: Iterable<Item>, visit: (item: Item) => number | void): Promise<void> {
  let size = 0
  for (const item of items) {
    if (size >= SLICE_CHARS) {
      size = 0
      await sleep(0)
    }
    size += CHARS_PER_ITEM + (visit(item) ?? 0)
  }
}

export async function parseAll<Value>(lines: readonly string[]): Promise<Value[]> {
  const values: Value[] = []
  await inSlices(lines, (line) => (values.push(JSON.parse(line) as Value), line.length))
  return values
}
