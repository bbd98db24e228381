/** Runs a model's patterns in a worker thread, where one that never ends can be stopped and holds nothing up. */
import { once } from 'node:events'
import { Worker } from 'node:worker_threads'

export interface Match {
  /** From 1. */
  line: number
  /** The line, or of a long one the part that starts at `column`. */
  text: string
  column?: number
}

/** The first matches in the lines of a text, or in a list of lines. One call at a time. */
export type Matcher = (pattern: RegExp, lines: string | string[], limit?: number) => Promise<Match[]>

/** A pattern has this long for one text, and a millisecond more for each 2,000 characters. */
const PATTERN_MS = 2000

// Source text, since a worker's own file would be left behind by whatever bundles this module.
const PROGRAM = String.raw`
const { parentPort } = require('node:worker_threads')
const WIDTH = 400
parentPort.on('message', ({ pattern, lines, limit }) => {
  const all = typeof lines === 'string' ? lines.replace(/\r?\n$/, '').split(/\r?\n/) : lines
  const regex = new RegExp(pattern, pattern.flags + 'g')
  const matches = []
  for (let index = 0; index < all.length && matches.length < limit; index++) {
    const text = all[index]
    regex.lastIndex = 0
    for (let found; matches.length < limit && (found = regex.exec(text)); ) {
      if (text.length <= WIDTH) {
        matches.push({ line: index + 1, text })
        break
      }
      const from = Math.max(0, found.index - WIDTH / 4)
      matches.push({ line: index + 1, column: from + 1, text: text.slice(from, from + WIDTH).toWellFormed() })
      // What starts near the end of this piece may be cut in it, so it gets a piece of its own.
      if (from + WIDTH >= text.length) break
      regex.lastIndex = from + (WIDTH * 3) / 4
    }
  }
  parentPort.postMessage(matches)
})
parentPort.postMessage('ready')`

export async function withMatcher<Value>(signal: AbortSignal, use: (match: Matcher) => Promise<Value>): Promise<Value> {
  signal.throwIfAborted()
  const worker = new Worker(PROGRAM, { eval: true, execArgv: [], env: {} })
  const giveUp = (): void =>
    void worker.emit('error', new Error('The pattern took too long and was stopped. Avoid nested repetition.'))

  const match: Matcher = async (pattern, lines, limit = Infinity) => {
    if (lines.length === 0) return []
    // An answer that waits behind a busy main thread is heard before the immediate.
    let verdict: NodeJS.Immediate | undefined
    const timer = setTimeout(() => (verdict = setImmediate(giveUp)), PATTERN_MS + lines.length / 2000)
    try {
      worker.postMessage({ pattern, lines, limit })
      const [matches] = await once(worker, 'message', { signal })
      return matches as Match[]
    } finally {
      clearTimeout(timer)
      clearImmediate(verdict)
    }
  }

  try {
    await once(worker, 'message', { signal })
    return await use(match)
  } finally {
    await worker.terminate()
  }
}

/** `\p{L}` needs the Unicode flag, and without it silently means something else. Other patterns may not allow it. */
export function compilePattern(source: string, ignoreCase = false): RegExp {
  return new RegExp(source, `${ignoreCase ? 'i' : ''}${/\\[pPu]\{/.test(source) ? 'u' : ''}`)
}

/** A pattern that matches these very characters, in any letter case. */
export function literal(text: string): RegExp {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i')
}

export function formatMatch({ line, column, text }: Match): string {
  return column === undefined ? `${line}: ${text}` : `${line}:${column}: ${text} [part of a long line]`
}
