import { abort, error } from './factories.ts'
import type { ErrorContent, ErrorKind, Frame } from './types.ts'
import type { Usage } from './usage.ts'

export const RETRYABLE_KINDS = new Set<ErrorKind>([
  'rate_limit',
  'overloaded',
  'server',
  'network',
  'timeout',
  'truncated',
])

/** An ERROR frame's content as something to throw. `createHarnessErrorFrame` turns it back. */
export class HarnessError extends Error {
  override readonly name: string = 'HarnessError'
  readonly content: ErrorContent

  constructor(content: ErrorContent, options?: ErrorOptions) {
    super(content.message, options)
    this.content = content
  }
}

/** A message for anything that can be thrown. It never throws itself. */
export function describeError(thrown: unknown): string {
  try {
    if (typeof thrown !== 'object' || thrown === null) return String(thrown)
    const { message } = thrown as { message?: unknown }
    return typeof message === 'string' ? message : (JSON.stringify(thrown) ?? 'Unknown error')
  } catch {
    return 'Unknown error'
  }
}

/** An ERROR frame for anything that was thrown. Without a `source`, it is a HarnessError's own, or `'harness'`. */
export function createHarnessErrorFrame(thrown: unknown, source?: string): Frame<'ERROR'> {
  try {
    if (thrown instanceof HarnessError) return error({ ...thrown.content, source: source ?? thrown.content.source })
  } catch {
    // Even `instanceof` throws on a revoked proxy.
  }
  return error({ message: describeError(thrown), source: source ?? 'harness' })
}

/** The terminal of a stage that stops because its signal fired. */
export function aborted(signal: AbortSignal, usage?: Usage): Frame<'ABORT'> {
  return abort(describeError(signal.reason), usage && { usage })
}

/** The terminal of a stage that threw. */
export function crashed(thrown: unknown, source?: string): Frame<'ABORT'> {
  const { content } = createHarnessErrorFrame(thrown, source)
  return abort(content.message, { error: content })
}

/** The terminal to give in place of one that never came. */
export function truncated(source: string): Frame<'ERROR'> {
  return error({ message: 'The stream ended before it was complete', source, kind: 'truncated', retryable: true })
}
