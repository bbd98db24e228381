import type { Stage } from '../core/types.ts'
import { rewrite, type Rewriting } from './rewrite.ts'
import { toRule, type Pattern } from './scanner.ts'

export interface RedactOptions {
  /** Stands in for each match, exactly as written: `[REDACTED]` by default. */
  replacement?: string
}

/**
 * Replaces each match in text, reasoning, tool input and results, messages, events and errors, wherever the text was
 * split. It holds back only what could still become a match. Reasoning that it changes loses its signature.
 *
 * @example
 * const safe = agent({ model, stages: [redact([...keyPatterns, /ticket-\d+/i])] })
 */
export function redact(patterns: Pattern | readonly Pattern[], options: RedactOptions = {}): Stage {
  const redacting = toRewriting(patterns, options)
  return (input) => rewrite(input, redacting)
}

export function toRewriting(patterns: Pattern | readonly Pattern[], options: RedactOptions): Rewriting {
  const { replacement = '[REDACTED]' } = options
  if (typeof replacement !== 'string') throw new TypeError('redact: replacement must be a string')
  const rules = [patterns].flat().map((pattern: unknown, index) => {
    if (!(pattern instanceof RegExp) && (typeof pattern !== 'string' || pattern === '')) {
      const got = pattern === '' ? 'an empty string' : typeof pattern
      throw new TypeError(`redact: pattern ${index + 1} must be a RegExp or a string to find, not ${got}`)
    }
    try {
      return toRule(pattern)
    } catch {
      // The engine's own message would quote the pattern, which may be the secret itself.
      throw new RangeError(`redact: pattern ${index + 1} is too large, or has syntax that is not supported`)
    }
  })
  return { rules, replace: () => replacement }
}
