import { assertCalled } from '../../core/checks.ts'
import { sortKeys } from '../../frames/json-value.ts'
import { describeError } from '../../frames/errors.ts'
import { privateEvent } from '../../frames/events.ts'
import { event } from '../../frames/factories.ts'
import { clientOf, SESSION_NOTES } from '../../parts/scope-keys.ts'
import type { ToolContext, ToolLayer } from '../../parts/tool.ts'
import { isRequestKnown, UNKNOWN_REQUEST } from '../../tools/handler.ts'
import { toPlainOutput } from '../../tools/output.ts'
import { createShelf, digest, type ShelfOptions } from './shelf.ts'

export interface ReplayResultsOptions extends ShelfOptions {
  /** The names of the tools whose result depends on their input alone. */
  tools: readonly string[]
  /** Runs share results when this gives them equal JSON. By default: their session, metadata and client. */
  scope?(context: ToolContext): unknown
}

interface Recorded {
  version: 1
  name: string
  output: unknown
}

/** Records each result that is no error, and gives it again, in place of running the tool, for the same input. */
export function replayResults(options: ReplayResultsOptions): ToolLayer {
  assertCalled(options, 'replayResults')
  if (!Array.isArray(options?.tools)) throw new TypeError('replayResults: tools must be an array of tool names')
  const { tools, scope = whoAsks } = options
  const shelf = createShelf(options)

  return (next) => async (call, context) => {
    const { id, name, input } = call
    if (!tools.includes(name) || !context.tool) return next(call, context)
    const file = `${digest(JSON.stringify([scope(context), name, input], sortKeys))}.json`
    const stored = await shelf.get(file)
    if (stored !== undefined) {
      const { output } = parseRecorded(stored, file)
      let isAllowed = false
      // Only the running is replaced, so the call is checked and approved like any other.
      const execute = (): unknown => ((isAllowed = true), output)
      const result = await next(call, { ...context, tool: { ...context.tool, execute } })
      if (!isAllowed) return result
      await context.emit(event('result_replayed', { id, name }))
      return { output }
    }

    const result = await next(call, context)
    if (result.pending) return result
    const { output, isError } = toPlainOutput(result)
    if (isError) return result
    try {
      await shelf.set(file, JSON.stringify({ version: 1, name, output } satisfies Recorded))
    } catch (thrown) {
      await context.emit(privateEvent('result_not_kept', { id, message: describeError(thrown) }))
    }
    return result
  }
}

function whoAsks(context: ToolContext): unknown {
  if (!isRequestKnown(context))
    throw new Error(`replayResults needs the request to keep users apart. ${UNKNOWN_REQUEST}`)
  const { request, run } = context
  const { session = SESSION_NOTES.get(run)?.session, metadata } = request.params
  // The context is never hashed, and it may be all that tells two users apart.
  if (context.context !== undefined && session === undefined && metadata === undefined) {
    throw new Error('replayResults cannot tell whose run this is from its context. Give it a `scope` function.')
  }
  return [session, metadata, clientOf(request, run)]
}

function parseRecorded(text: string, file: string): Recorded {
  try {
    const recorded = JSON.parse(text.trimStart()) as Recorded
    if (recorded.version === 1) return recorded
    throw new Error(`it has version ${String(recorded.version)}, and this reads 1`)
  } catch (cause) {
    throw new Error(`The recorded result ${file} cannot be read: ${describeError(cause)}`, { cause })
  }
}
