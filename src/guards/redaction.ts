import { chain } from '../core/compose.ts'
import { mapInput } from '../core/map-input.ts'
import type { Stage } from '../core/types.ts'
import type { Extension } from '../parts/extension.ts'
import { mapMessages } from '../frames/derived.ts'
import { describeError } from '../frames/errors.ts'
import { param } from '../frames/factories.ts'
import type { Frame } from '../frames/types.ts'
import { hasNodeModules, node } from '../platform/node.ts'
import { mapContent, mapData, mapFrame } from '../stages/map-text.ts'
import { toRewriting, type RedactOptions } from '../stages/redact.ts'
import { rewrite } from '../stages/rewrite.ts'
import { replaceAll, type Pattern } from '../stages/scanner.ts'
import type { ToolLayer } from '../parts/tool.ts'
import { toPlainOutput } from '../tools/output.ts'

/**
 * An extension that applies `redact` to the input and steering, the prompt, each reply and each tool's result. It goes
 * last among the extensions, and so nearest to the model and the tools, so that observers see only redacted text.
 */
export function redaction(patterns: Pattern | readonly Pattern[], options: RedactOptions = {}): Extension {
  const rewriting = toRewriting(patterns, options)
  const stage: Stage = (frames) => rewrite(frames, rewriting)
  const change = (text: string): string => replaceAll(text, rewriting.rules, rewriting.replace)

  const redacted = mapMessages((message) => mapContent(message, change))
  const requests = mapInput(({ messages, params }) => ({
    messages: redacted(messages),
    params: Object.fromEntries(
      Object.entries(params).map(([key, value]) => [
        key,
        (mapFrame(param(key, value), change) as Frame<'PARAM'>).content.value,
      ]),
    ),
  }))

  /** An error can hold a secret anywhere, as in a cause or a request that it carries. Then only its words are kept. */
  function cleanError(thrown: unknown): unknown {
    if (!hasNodeModules()) return new Error(change(describeError(thrown))) // Nothing here can look all through it.
    const shown = node.util.inspect(thrown, {
      depth: 8,
      maxStringLength: null,
      maxArrayLength: null,
      breakLength: Infinity,
    })
    const words = describeError(thrown)
    return change(shown) === shown && change(words) === words ? thrown : new Error(change(words))
  }

  const outcomes: ToolLayer = (next) => async (call, context) => {
    const outcome = await next(call, context)
    if (outcome.pending) return outcome
    const plain = toPlainOutput(outcome)
    return {
      ...outcome,
      ...plain,
      output: mapData(plain.output, change),
      ...('error' in outcome && { error: cleanError(outcome.error) }),
    }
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
