/** What a tool returns, as a frame carries it. */
import { describeError } from '../frames/errors.ts'
import { event } from '../frames/factories.ts'
import { toJsonText } from '../frames/json-value.ts'
import { parseExact } from '../frames/json.ts'
import type { ToolResult } from '../frames/types.ts'
import type { ToolContext, ToolOutcome } from '../parts/tool.ts'
import { abortable } from '../streams/abortable.ts'
import { toOutcome } from './tool.ts'

export type PlainOutput = Pick<ToolResult, 'output' | 'isError'>

/** An output as plain data with the same meaning, or an error result that says why it has no such form. */
export function toPlainOutput({ output, isError }: PlainOutput): PlainOutput {
  try {
    const plain: unknown = typeof output === 'string' ? output : parseExact(toJsonText(output) ?? '""').value
    return { output: plain, ...(isError && { isError }) }
  } catch (thrown) {
    return { output: `The tool ran, but its result is not JSON: ${describeError(thrown)}`, isError: true }
  }
}

type Steps = AsyncGenerator<unknown, unknown> | Generator<unknown, unknown>

function isGenerator(value: unknown): value is Steps {
  return /^\[object (Async)?Generator\]$/.test(Object.prototype.toString.call(value))
}

/** The outcome of what `execute` returned. A generator runs here, until it ends or the signal fires. */
export async function finalOutcome(returned: unknown, { id, signal, emit }: ToolContext): Promise<ToolOutcome> {
  if (!isGenerator(returned)) return toOutcome(returned)
  let last: unknown
  let isWhole = false
  async function* steps(generator: Steps): AsyncGenerator<unknown> {
    const result = yield* generator
    if (result !== undefined) last = result
    isWhole = true
  }
  for await (const value of abortable(steps(returned), signal)) {
    last = value
    const shown = toOutcome(value)
    if (!shown.pending) await emit(event('progress', { id, value: toPlainOutput(shown).output }))
  }
  if (!isWhole) signal.throwIfAborted()
  return toOutcome(last)
}
