import { aborted, createHarnessErrorFrame } from '../frames/errors.ts'
import { end } from '../frames/factories.ts'
import type { Terminal } from '../frames/types.ts'
import { raceSignal } from '../streams/signals.ts'

/** Nothing lets the text pass, `rewrite` takes its place, and `stop` ends the run with that reason. */
export type GuardVerdict = { rewrite: string } | { stop: string } | undefined | void

export type Guard<Context> = (
  text: string,
  context: Context & { signal?: AbortSignal },
) => GuardVerdict | Promise<GuardVerdict>

/** The text to go on with, or the terminal to stop with. A guard that fails or is not understood lets nothing pass. */
export async function consult<Context>(
  guard: Guard<Context>,
  text: string,
  context: Context & { signal?: AbortSignal },
): Promise<string | Terminal> {
  const { signal } = context
  try {
    signal?.throwIfAborted()
    const verdict = (await raceSignal(guard(text, context), signal)) as
      { rewrite?: unknown; stop?: unknown } | undefined
    if (verdict === undefined) return text
    if (typeof verdict?.stop === 'string') return end('blocked', { detail: verdict.stop })
    if (typeof verdict?.rewrite === 'string') return verdict.rewrite
    throw new TypeError('A guard must return nothing, { rewrite: text } or { stop: reason }')
  } catch (thrown) {
    return signal?.aborted ? aborted(signal) : createHarnessErrorFrame(thrown, 'guard')
  }
}
