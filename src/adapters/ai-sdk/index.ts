import type { Stage } from '../../core/types.ts'
import { ANY_MEDIA } from '../attachments.ts'
import { createKnowledge, factsOver } from '../facts/known.ts'
import { factsFromTable } from '../facts/table.ts'
import { createModel } from '../model.ts'
import type { MediaRules, ModelSettings } from '../provider.ts'
import { dialectOf } from '../schemas/tools.ts'
import { toCallOptions, VERSIONS } from './request.ts'
import { readParts, type Part } from './response.ts'

/** The part of an AI SDK language model that is used here, so that nothing of the AI SDK is imported. */
export interface AiSdkModel {
  readonly specificationVersion: string
  readonly provider: string
  readonly modelId: string
  doStream(options: never): PromiseLike<{ stream: ReadableStream<unknown> }>
}

export interface AiSdkOptions extends ModelSettings {
  /** The attachments that it takes: all by default. */
  media?: MediaRules
}

/**
 * A stage from a language model of the AI SDK, such as `google('gemini-2.5-flash')`.
 *
 * @example
 * const helper = agent({ model: fromAiSdk(google('gemini-2.5-flash')) })
 */
export function fromAiSdk(model: AiSdkModel, options: AiSdkOptions = {}): Stage {
  const version = typeof model?.doStream === 'function' ? VERSIONS[model.specificationVersion] : undefined
  if (!version) {
    throw new TypeError(`fromAiSdk needs a language model object of specification ${Object.keys(VERSIONS).join(', ')}`)
  }
  const { media = ANY_MEDIA } = options
  const provider = model.provider.split('.')[0]!
  const assumed = { ...factsFromTable(provider, model.modelId), provider, model: model.modelId, structuredOutput: true }
  const knowledge = createKnowledge(assumed, options)

  return createModel<Part>(
    {
      ...knowledge,
      info: factsOver('aiSdk', knowledge.info),
      taker: { wire: 'aiSdk', dialect: dialectOf(knowledge.info), toStrict: version.toStrict },
      rules: { media, callIds: /^[\w-]{1,40}$/ },
      failureKind: 'unknown',
      prepare(request) {
        const call = toCallOptions(request, version, provider)
        return async (abortSignal) =>
          (await model.doStream({ ...call, abortSignal } as never)).stream as ReadableStream<Part>
      },
      decode: readParts,
    },
    options,
  )
}
