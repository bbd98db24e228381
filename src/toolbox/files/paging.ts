/** Output in bounded pieces, each of which says how to get the next. */
import type { JsonSchema } from '../../frames/params.ts'

/** Below the 64 KiB that a model sees of a result, so that the notice at the end is never cut off. */
export const PAGE_BYTES = 48 * 1024

export interface LineRange {
  start_line?: number
  end_line?: number
  start_column?: number
}

export const LINE_RANGE: Record<keyof LineRange, JsonSchema> = {
  start_line: { type: 'integer', minimum: 1, description: 'The first line to give, from 1' },
  end_line: { type: 'integer', minimum: 1, description: 'The last line to give' },
  start_column: { type: 'integer', minimum: 1, description: 'Where to start in the first line, if it is very long' },
}

export const OFFSET: JsonSchema = { type: 'integer', minimum: 0, description: 'How many results to skip' }

/** Lines of a text, exactly as they are. A page ends with a whole line, unless one line is more than a page. */
export function pageOfText(text: string, range: LineRange, maxBytes = PAGE_BYTES): string {
  const { start_line: first = 1, end_line: last = Infinity, start_column: column = 1 } = range
  const total = countNewlines(text) + (text === '' || text.endsWith('\n') ? 0 : 1)
  if (last < first) throw new Error('end_line is before start_line.')
  if (first > Math.max(total, 1)) throw new Error(`start_line is past the end: there are ${total} lines.`)

  const lineStart = skipLines(text, 0, first - 1)
  const start = lineStart + column - 1
  if (column > 1 && start >= skipLines(text, lineStart, 1)) throw new Error('start_column is past the end of the line.')
  const wanted = text.slice(start, skipLines(text, lineStart, last - first + 1))
  const fits = wanted.slice(0, new TextEncoder().encodeInto(wanted, new Uint8Array(maxBytes)).read)
  if (fits.length === wanted.length) return wanted

  const lines = fits.slice(0, fits.lastIndexOf('\n') + 1)
  if (lines === '') {
    const rest = `start_line=${first} and start_column=${column + fits.length}`
    return `${fits}\n[Truncated in line ${first} of ${total}. For the rest, call again with ${rest}.]`
  }
  const next = first + countNewlines(lines)
  return `${lines}[Truncated: lines ${first}-${next - 1} of ${total}. For the rest, call again with start_line=${next}.]`
}

function skipLines(text: string, from: number, count: number): number {
  let at = from
  for (let left = count; left > 0 && at < text.length; left--) at = text.indexOf('\n', at) + 1 || text.length
  return at
}

function countNewlines(text: string): number {
  let count = 0
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++
  return count
}

export const MAX_PAGE_ITEMS = 500

/** Results, one to a line. It reads no further than the page needs. */
export async function pageOfItems(
  items: AsyncIterable<string> | Iterable<string>,
  { offset = 0, none, maxBytes = PAGE_BYTES }: { offset?: number; none: string; maxBytes?: number },
): Promise<string> {
  const page: string[] = []
  let seen = 0
  let bytes = 0
  for await (const item of items) {
    if (seen++ < offset) continue
    bytes += Buffer.byteLength(item) + 1
    if (page.length === MAX_PAGE_ITEMS || (bytes > maxBytes && page.length > 0)) {
      return `${page.join('\n')}\n[Truncated. For the rest, call again with offset=${seen - 1}.]`
    }
    page.push(item)
  }
  if (page.length > 0) return page.join('\n')
  return seen === 0 ? none : `The offset is past the end: there are ${seen} results.`
}
