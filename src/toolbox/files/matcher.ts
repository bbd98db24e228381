/** Runs a model's patterns in a worker thread, where one that never ends can be stopped and holds nothing up. */
import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { noop } from '../../streams/signals.ts'
import { PROGRAM } from './matcher-program.ts'
import { MAX_READ_BYTES } from './workspace.ts'

export interface Match {
  /** From 1. */
  line: number
  /** The line, or of a long one the part that starts at `column`. */
  text: string
  column?: number
}

/** A text, a list of lines, or a file on disk, which the worker reads. A binary file has no matches. */
export type Source = string | string[] | { file: string }

/** The first matches in a source, or why it was passed over: `slow` is a pattern that ran out of time on long lines. */
export type Finding = Match[] | 'slow' | 'unreadable'

/**
 * Gives a finding for each source, and may leave out those after `limit` matches. One call at a time.
 * It rejects for a pattern that runs out of time even on short lines.
 */
export type Matcher = (pattern: RegExp, sources: Source[], limit?: number) => Promise<Finding[]>

export async function withMatcher<Value>(signal: AbortSignal, use: (match: Matcher) => Promise<Value>): Promise<Value> {
  signal.throwIfAborted()
  const worker = new Worker(PROGRAM, { eval: true, execArgv: [], env: {} })
  try {
    await once(worker, 'online', { signal })
    return await use(async (pattern, sources, limit = Infinity) => {
      worker.postMessage({ pattern, sources, limit, maxBytes: MAX_READ_BYTES })
      const [findings] = await once(worker, 'message', { signal })
      return findings as Finding[]
    })
  } finally {
    await worker.on('error', noop).terminate()
  }
}

/** For a source that is the only one, and so cannot be passed over. */
export function matchesOf([finding]: Finding[]): Match[] {
  if (Array.isArray(finding)) return finding
  throw new Error('The pattern took too long on very long lines and was stopped. Start it with plain text.')
}

export function compilePattern(source: string, ignoreCase = false): RegExp {
  // `\p{L}` needs the Unicode flag, and without it silently means something else. Other patterns may not allow it.
  const { flags } = new RegExp(source, `${ignoreCase ? 'i' : ''}${/\\[pPu]\{/.test(source) ? 'u' : ''}`)
  // A leading `.*` finds the same lines, in a time that grows with the square of their length.
  return new RegExp(source.replace(/^(\.\*\??)+/, ''), flags)
}

/** A pattern that matches these very characters, in any letter case. */
export function literal(text: string): RegExp {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i')
}

export function formatMatch({ line, column, text }: Match): string {
  return column === undefined ? `${line}: ${text}` : `${line}:${column}: ${text} [part of a long line]`
}
