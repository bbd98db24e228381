import { createScanner, type Rule } from './scanner.ts'

/** Takes a piece and gives what is decided. `end` gives the rest. */
export interface JsonRewriter {
  push(piece: string): string
  end(): string
}

/** A quote, an escape, a run of other text, or the start of an escape that the piece cuts short. */
const TOKEN = /(")|(\\u[\da-fA-F]{4}|\\["\\/bfnrt])|(\\(?:u[\da-fA-F]{0,3})?$)|[^"\\]+|\\/g

/** Rewrites JSON as it streams. Each string is decoded first, so that no escape hides a match. */
export function createJsonRewriter(rules: readonly Rule[], replace: (match: string) => string): JsonRewriter {
  let isInString = false
  let unfinished = ''
  // A match outside a string, such as a number, becomes a string.
  const open = (): ReturnType<typeof createScanner> =>
    createScanner(rules, isInString ? replace : (match) => JSON.stringify(replace(match)))
  let scanner = open()

  function read(): string {
    const text = scanner.read()
    return isInString ? JSON.stringify(text).slice(1, -1) : text
  }

  function end(): string {
    scanner.release()
    const rest = read() + unfinished
    unfinished = ''
    return rest
  }

  function push(piece: string): string {
    const tokens = (unfinished + piece).matchAll(TOKEN)
    let output = ''
    let decoded = ''
    unfinished = ''
    for (const [token, quote, escape, cutShort] of tokens) {
      if (quote) {
        scanner.push(decoded)
        output += end() + quote
        decoded = ''
        isInString = !isInString
        scanner = open()
      } else if (cutShort) unfinished = token
      else decoded += escape && isInString ? (JSON.parse(`"${escape}"`) as string) : token
    }
    scanner.push(decoded)
    return output + read()
  }

  return { push, end }
}
