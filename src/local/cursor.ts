/** Reading text that is still arriving. A parser is a generator, which yields when it needs more. */

export type Parser<Value = void> = Generator<void, Value, void>

export interface Cursor {
  /** The text that has arrived and has not been read. */
  unread: string
  /** Set when no more will come. `'cut'` says that the model had not finished. */
  ending?: 'whole' | 'cut'
  /** While this is set, it collects all that is read, so that a parser which fails can give it back. */
  recorded?: string
}

export function advance(cursor: Cursor, length: number): string {
  const read = cursor.unread.slice(0, length)
  cursor.unread = cursor.unread.slice(length)
  if (cursor.recorded !== undefined) cursor.recorded += read
  return read
}

/** The next character, which stays unread, or '' at the end. */
export function* peek(cursor: Cursor): Parser<string> {
  while (cursor.unread === '' && !cursor.ending) yield
  return cursor.unread.charAt(0)
}

/** Reads the first of `words` that comes next. It waits only while one of them still may. */
export function* take(cursor: Cursor, ...words: string[]): Parser<string | undefined> {
  for (; ; yield) {
    const word = words.find((each) => cursor.unread.startsWith(each))
    if (word) return advance(cursor, word.length)
    if (cursor.ending || !words.some((each) => each.startsWith(cursor.unread))) return undefined
  }
}

/** Reads up to the first character that `stop` matches. */
export function* takeBefore(cursor: Cursor, stop: RegExp): Parser<string> {
  let read = ''
  while (yield* peek(cursor)) {
    const at = cursor.unread.search(stop)
    if (at >= 0) return read + advance(cursor, at)
    read += advance(cursor, Infinity)
  }
  return read
}

export function takeSpace(cursor: Cursor): Parser<string> {
  return takeBefore(cursor, /\S/)
}

/**
 * Reads up to the first of `marks`, which stays unread, and gives that mark, or nothing at the end.
 * `onText` gets the text before it as it arrives. Only what may be the start of a mark is held back.
 */
export function* seek(cursor: Cursor, marks: string[], onText: (text: string) => void): Parser<string | undefined> {
  for (; ; yield) {
    const { unread, ending } = cursor
    let mark: string | undefined
    let at = 0
    for (; at < unread.length; at++) {
      if (!marks.some((each) => each[0] === unread[at])) continue
      mark = marks.find((each) => unread.startsWith(each, at))
      if (mark || (!ending && marks.some((each) => each.startsWith(unread.slice(at))))) break
    }
    if (at > 0) onText(advance(cursor, at))
    if (mark || ending) return mark
  }
}
