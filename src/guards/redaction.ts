import { inspect } from 'node:util'
import { chain } from '../core/compose.ts'
import { answer, requestFrames } from '../core/request.ts'
import type { Layer, Stage } from '../core/types.ts'
import type { Extension } from '../parts/extension.ts'
import { describeError } from '../frames/errors.ts'
import type { Frame } from '../frames/types.ts'
import { mapData, mapFrame } from '../stages/map-text.ts'
import { toRewriting, type RedactOptions } from '../stages/redact.ts'
import { rewrite } from '../stages/rewrite.ts'
import { replaceAll, type Pattern } from '../stages/scanner.ts'
import type { ToolLayer } from '../parts/tool.ts'

/**
 * `redact` at every door of an agent: the input and steering, the prompt, each reply and each tool's outcome.
 * It goes last among the extensions, and so nearest to the model and the tools, where observers see only what it gives.
 */
export function redaction(patterns: Pattern | readonly Pattern[], options: RedactOptions = {}): Extension {
  const rewriting = toRewriting(patterns, options)
  const stage: Stage = (frames) => rewrite(frames, rewriting)
  const change = (text: string): string => replaceAll(text, rewriting.rules, rewriting.replace)

  const requests: Layer = (inner) =>
    answer((request, run) => {
      const inbox = run?.inbox
      const take = async (last: boolean): Promise<Frame[]> =>
        (await inbox!.take(last)).map((frame) => mapFrame(frame, change))
      return inner(stage(requestFrames(request)), inbox ? { ...run, inbox: { take } } : run)
    })

  /** An error can hold a secret anywhere, as in a cause or a request that it carries. Then only its words are kept. */
  function cleanError(thrown: unknown): unknown {
    const shown = inspect(thrown, { depth: 8, maxStringLength: null, maxArrayLength: null, breakLength: Infinity })
    const words = describeError(thrown)
    return change(shown) === shown && change(words) === words ? thrown : new Error(change(words))
  }

  const outcomes: ToolLayer = (next) => async (call, context) => {
    const outcome = await next(call, context)
    if (outcome.pending) return outcome
    const output = mapData(asData(outcome.output), change)
    return { ...outcome, output, ...('error' in outcome && { error: cleanError(outcome.error) }) }
  }

  return {
    name: 'redaction',
    priority: -1000,
    layers: [requests],
    modelLayers: [requests],
    attemptLayers: [(inner) => chain(inner, stage)],
    toolLayers: [outcomes],
    stages: [stage],
  }
}

/** An output as a frame will carry it. One that is not JSON throws here, and so becomes an error result. */
function asData(output: unknown): unknown {
  return typeof output === 'object' ? JSON.parse(JSON.stringify(output) ?? 'null') : output
}
