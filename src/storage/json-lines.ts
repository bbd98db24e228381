/** Reads a versioned JSON Lines file: a header, then an entry on each line. */
import { describeError } from '../frames/errors.ts'
import { assertVersion } from './files.ts'

export const NEWLINE = 0x0a
const RETURN = 0x0d

export interface LinesFormat<Entry> {
  /** The header's `format` is `it-harness-<name>`. */
  name: string
  version: number
  /** Throws for a value that is no entry. */
  toEntry(value: Entry): Entry
}

export interface Header {
  format: string
  version: number
}

export interface Contents<Entry, Extra> {
  header?: Header & Extra
  entries: Entry[]
  /** Where a torn last line begins, or else the size. */
  intactBytes: number
  /** How many lines have ended, counting those before these bytes. */
  lines: number
}

const utf8 = new TextDecoder('utf-8', { fatal: true })

/** Passes over a BOM, blank lines and a torn last line. Any other fault throws, with the file and the line. */
export function parseLines<Entry, Extra>(
  bytes: Uint8Array,
  path: string,
  format: LinesFormat<Entry>,
  { headerOnly = false } = {},
): Contents<Entry, Extra> {
  const contents: Contents<Entry, Extra> = { entries: [], intactBytes: 0, lines: 0 }
  for (const _ of scanLines(bytes, path, format, contents, headerOnly));
  return contents
}

/** As `parseLines`, a line at a time: it adds each to `contents`, and gives its size. */
export function* scanLines<Entry, Extra>(
  bytes: Uint8Array,
  path: string,
  format: LinesFormat<Entry>,
  contents: Contents<Entry, Extra>,
  headerOnly = false,
): Generator<number> {
  while (contents.intactBytes < bytes.length && !(headerOnly && contents.header)) {
    const start = contents.intactBytes
    const end = bytes.indexOf(NEWLINE, start) + 1
    let value: unknown
    try {
      const text = utf8.decode(bytes.subarray(start, end || undefined)).trim()
      if (text !== '') value = JSON.parse(text)
      if (value !== undefined && contents.header) contents.entries.push(format.toEntry(value as Entry))
      else if (value !== undefined) contents.header = toHeader(value as Header & Extra, format)
    } catch (thrown) {
      const isUnfinished = end === 0 && value === undefined
      // Lines that end in CR alone look like one unfinished line, and must not be cut off as torn.
      if (isUnfinished && !bytes.includes(RETURN, start)) break
      const problem = isUnfinished ? 'its lines end in CR, and must end in LF or CRLF' : describeError(thrown)
      throw new Error(`${path} is damaged at line ${contents.lines + 1}: ${problem}`, { cause: thrown })
    }
    if (contents.header && !headerOnly) assertVersion(contents.header.version, format.version, path)
    contents.intactBytes = end || bytes.length
    if (end > 0) contents.lines++
    yield contents.intactBytes - start
  }
}

export function headerOf({ name, version }: LinesFormat<unknown>): Header {
  return { format: `it-harness-${name}`, version }
}

function toHeader<Given extends Header>(header: Given, format: LinesFormat<unknown>): Given {
  if (header?.format === headerOf(format).format && Number.isInteger(header.version)) return header
  throw new TypeError(`it is not the header of a ${format.name}`)
}
