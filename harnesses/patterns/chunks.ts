/** Where a chunk is best cut, the best first. */
const BREAKS = ['\n\n', '\n\r\n', '\n', '. ', ' ']

/**
 * Cuts chunks of at most `size` characters from the start of a text, at a break in the second half of each.
 * The `rest` is what may still grow, so the chunks are the same however the text arrived.
 */
export function takeChunks(text: string, size: number): { chunks: string[]; rest: string } {
  const chunks: string[] = []
  let start = 0
  while (text.length - start > size) {
    const window = text.slice(start, start + size)
    const atBreak = BREAKS.map((mark) => window.lastIndexOf(mark) + mark.length).find((cut) => cut > size / 2 + 1)
    const length = atBreak ?? (/[\uD800-\uDBFF]$/.test(window) ? size - 1 : size)
    const chunk = window.slice(0, length)
    if (chunk.trim() !== '') chunks.push(chunk) // Providers refuse a blank message.
    start += length
  }
  return { chunks, rest: text.slice(start) }
}
