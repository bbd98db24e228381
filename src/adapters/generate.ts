import { assertFunction } from '../core/checks.ts'
import type { ModelRequest } from '../core/request.ts'
import type { ModelFacts } from '../core/model-info.ts'
import type { Stage } from '../core/types.ts'
import type { StopReason } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'
import { ANY_MEDIA } from './attachments.ts'
import { failure } from './errors.ts'
import { createKnowledge } from './facts/known.ts'
import { isFields } from './fields.ts'
import { createModel } from './model.ts'
import type { MediaRules, ModelSettings } from './provider.ts'
import { toUsage, type Reply } from './reply.ts'

/** A whole reply. A string is its text. */
export type Generated =
  | string
  | {
      text?: string
      reasoning?: string
      /** An `input` that is a string is read as JSON. */
      toolCalls?: { id?: string; name: string; input?: unknown }[]
      usage?: Usage
      reason?: StopReason
    }

export interface FromGenerateOptions extends ModelSettings, Pick<ModelFacts, 'structuredOutput'> {
  provider?: string
  model?: string
  generate(request: ModelRequest, context: { signal: AbortSignal }): Generated | PromiseLike<Generated>
  /** The attachments that it takes: all by default. */
  media?: MediaRules
}

/**
 * A stage from a model that does not stream. It gets the same repairs, errors and cancellation as the others.
 * Its `provider` and `model` are both named `'custom'` by default.
 */
export function fromGenerate(given: FromGenerateOptions | FromGenerateOptions['generate']): Stage {
  const options = typeof given === 'function' ? { generate: given } : given
  assertFunction(options?.generate, 'fromGenerate: generate')
  const { provider = 'custom', model = 'custom', structuredOutput = false } = options

  return createModel<{ generated: Generated }>(
    {
      ...createKnowledge({ provider, model, structuredOutput }, options),
      rules: { media: options.media ?? ANY_MEDIA, callIds: /./ },
      failureKind: 'unknown',
      prepare:
        ({ messages, params }) =>
        async (signal) => {
          const generated = await options.generate({ messages, params }, { signal })
          return new ReadableStream({ start: (stream) => (stream.enqueue({ generated }), stream.close()) })
        },
      decode: (reply) => ({ write: ({ generated }) => write(reply, generated) }),
    },
    options,
  )
}

function write(reply: Reply, generated: Generated): void {
  const whole = typeof generated === 'string' ? { text: generated } : generated
  if (!isFields(whole as unknown) || typeof (whole.text ?? '') !== 'string') {
    throw failure('unknown', 'generate() must give a string, or an object such as { text, toolCalls }')
  }
  reply.reasoning(whole.reasoning)
  reply.text(whole.text)
  for (const { id, name, input = {} } of whole.toolCalls ?? []) {
    const call = reply.openCall(id, name)
    call.mayBeRounded = typeof input !== 'string'
    reply.input(call, typeof input === 'string' ? input : JSON.stringify(input))
  }
  reply.usage = whole.usage && toUsage(whole.usage)
  reply.reason = whole.reason
  reply.isComplete = true
}
