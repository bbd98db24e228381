/** Finds and replaces patterns in text that arrives in pieces, as if it had arrived whole. */
import { partialSource } from './partial-pattern.ts'

/** The most characters that wait for a decision, and the furthest that a lookbehind sees. */
const MAX_HELD_CHARS = 8192
/** The engine refuses a pattern that is too large. */
const MAX_JOINED_CHARS = 4096

export type Pattern = RegExp | string

export interface Rule {
  whole: RegExp
  anchored: RegExp
  partial: RegExp
  /** How much earlier text a match may depend on. */
  context: number
}

export interface Scanner {
  /** How much text has come in, and how much of that has been read. */
  readonly length: number
  readonly position: number
  /** Whether what has been read differs from what came in. */
  readonly changed: boolean
  push(text: string): void
  /** Decides what is held as if the text ended here. If it goes on after all, the rest of a match is still replaced. */
  release(): void
  /** The decided text up to an offset of the input. */
  read(limit?: number): string
}

export function literalSource(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')
}

export function toRule(pattern: Pattern): Rule {
  const { source, flags } = typeof pattern === 'string' ? new RegExp(literalSource(pattern)) : pattern
  const kept = flags.replace(/[dgy]/g, '')
  const whole = new RegExp(source, `${kept}g`)
  const partial = new RegExp(partialSource(whole), `${kept}g`)
  partial.test('') // The engine refuses a pattern that is too large only when it first runs.
  const context = /\(\?<[=!].*[*+{]/.test(source) ? MAX_HELD_CHARS : 2 * source.length
  return { whole, partial, anchored: new RegExp(source, `${kept}y`), context }
}

function find(pattern: RegExp, text: string, from: number): { start: number; end: number } | undefined {
  pattern.lastIndex = from
  const match = pattern.exec(text)
  return match ? { start: match.index, end: match.index + match[0].length } : undefined
}

/** Where a search goes on after an empty match. */
function after({ flags }: RegExp, text: string, index: number): number {
  return index + ((text.codePointAt(index) ?? 0) > 0xffff && /[uv]/.test(flags) ? 2 : 1)
}

/** Each rule is matched against the original text. Matches that overlap are replaced as one. */
export function createScanner(rules: readonly Rule[], replace: (match: string) => string, whole = ''): Scanner {
  const context = Math.max(0, ...rules.map((rule) => rule.context))
  // Offsets count from the start of the input, of which `buffer` holds the part from `base` on.
  let buffer = whole
  let base = 0
  let decided = 0
  let replacedTo = 0
  let isInLongMatch = false
  const cursors = rules.map(() => 0)
  const matches: { start: number; end: number }[] = []
  const scanner = { length: whole.length, position: 0, changed: false, push, release, read }

  function note(start: number, end: number): void {
    if (end > start) matches.push({ start: base + start, end: base + end })
  }

  /** Notes the rule's final matches, and returns the offset from which text must wait. */
  function advance({ partial, anchored }: Rule, index: number, text: string): number {
    for (let from = cursors[index]! - base; ;) {
      const { start, end: reached } = find(partial, text, from) ?? { start: text.length, end: text.length }
      let end = reached
      if (reached === text.length) {
        cursors[index] = base + start
        if (text.length - start <= MAX_HELD_CHARS) return base + start
        // Too long to wait for. What matches so far is replaced and followed to its end, and anything else is let go.
        end = find(anchored, text, start)?.end ?? start
        if (text.length - end <= MAX_HELD_CHARS) {
          note(start, end)
          isInLongMatch = true
          return base + end
        }
      }
      note(start, end)
      from = end > start ? end : after(partial, text, start)
    }
  }

  function push(piece: string): void {
    const unneeded = Math.min(scanner.position, ...cursors) - context - base
    if (unneeded > 0) {
      buffer = buffer.slice(unneeded)
      base += unneeded
    }
    buffer += piece
    scanner.length += piece.length
    // To scan a very long match again for each piece would cost the square of its length.
    if (isInLongMatch && scanner.length - decided <= MAX_HELD_CHARS) return
    isInLongMatch = false
    const text = (buffer.charCodeAt(buffer.length - 1) & 0xfc00) === 0xd800 ? buffer.slice(0, -1) : buffer
    decide(Math.min(base + text.length, ...rules.map((rule, index) => advance(rule, index, text))))
  }

  function release(): void {
    rules.forEach((rule, index) => {
      for (let from = cursors[index]! - base, match; (match = find(rule.whole, buffer, from));) {
        note(match.start, match.end)
        from = match.end > match.start ? match.end : after(rule.whole, buffer, match.start)
      }
    })
    decide(scanner.length)
  }

  function decide(offset: number): void {
    decided = Math.max(decided, offset)
    matches.sort((a, b) => b.start - a.start)
  }

  function read(limit = Infinity): string {
    const stop = Math.min(limit, decided)
    const upTo = (offset: number): string =>
      offset > scanner.position ? buffer.slice(scanner.position - base, offset - base) : ''
    let text = ''
    while (matches.length > 0 && matches.at(-1)!.start < stop) {
      const { start, end } = matches.pop()!
      if (start >= replacedTo) text += upTo(start) + replace(buffer.slice(start - base, end - base))
      replacedTo = Math.max(replacedTo, end)
      scanner.position = Math.max(scanner.position, end)
      scanner.changed = true
    }
    text += upTo(stop)
    scanner.position = Math.max(scanner.position, stop)
    return text
  }

  return scanner
}

const screens = new WeakMap<readonly Rule[], RegExp[]>()

/** Patterns of which one matches wherever a rule does. On a short text, one that joins them all is many times quicker. */
function screenOf(rules: readonly Rule[]): RegExp[] {
  const known = screens.get(rules)
  if (known) return known
  const all = rules.map(({ whole }) => whole)
  const source = all.map((each) => each.source).join('|')
  // Groups would get other numbers, and their names could clash.
  const canJoin =
    all.length > 1 &&
    source.length <= MAX_JOINED_CHARS &&
    !/\\[\dk]|\(\?<[^=!]/.test(source) &&
    all.every(({ flags }) => flags === all[0]!.flags)
  const screen = canJoin ? [new RegExp(source, all[0]!.flags)] : all
  screens.set(rules, screen)
  return screen
}

export function replaceAll(text: string, rules: readonly Rule[], replace: (match: string) => string): string {
  if (text === '' || !screenOf(rules).some((pattern) => find(pattern, text, 0))) return text
  const scanner = createScanner(rules, replace, text)
  scanner.release()
  return scanner.read()
}
