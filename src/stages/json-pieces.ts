import { createScanner, replaceAll, type Rule, type Scanner } from './scanner.ts'

/** Takes a piece and gives what is decided. `end` gives the rest. */
export interface JsonRewriter {
  push(piece: string): string
  end(): string
}

/** A quote, an escape, a run of other text, or the start of an escape that the piece cuts short. */
const TOKEN = /(")|(\\u[\da-fA-F]{4}|\\["\\/bfnrt])|(\\(?:u[\da-fA-F]{0,3})?$)|[^"\\]+|\\/y

/** Rewrites JSON as it streams. Each string is decoded first, so that no escape hides a match. */
export function createJsonRewriter(rules: readonly Rule[], replace: (match: string) => string): JsonRewriter {
  let isInString = false
  let unfinished = ''
  /** For a string, or the text between two, that began in an earlier piece. */
  let scanner: Scanner | undefined
  // A match outside a string, such as a number, becomes a string.
  const replaceHere = (match: string): string => (isInString ? replace(match) : JSON.stringify(replace(match)))
  const encode = (text: string): string => (isInString ? JSON.stringify(text).slice(1, -1) : text)

  function endPart(last: string): string {
    scanner?.push(last)
    scanner?.release()
    const text = scanner?.read() ?? replaceAll(last, rules, replaceHere)
    scanner = undefined
    return encode(text)
  }

  function end(): string {
    const rest = endPart('') + unfinished
    unfinished = ''
    return rest
  }

  function push(piece: string): string {
    const text = unfinished + piece
    let output = ''
    let decoded = ''
    unfinished = ''
    for (let at = 0; at < text.length;) {
      TOKEN.lastIndex = at
      const { 0: token, 1: quote, 2: escape, 3: cutShort } = TOKEN.exec(text)!
      at += token.length
      if (quote) {
        output += endPart(decoded) + quote
        decoded = ''
        isInString = !isInString
      } else if (cutShort) unfinished = token
      else decoded += escape && isInString ? (JSON.parse(`"${escape}"`) as string) : token
    }
    if (decoded === '') return output
    scanner ??= createScanner(rules, replaceHere)
    scanner.push(decoded)
    return output + encode(scanner.read())
  }

  return { push, end }
}
