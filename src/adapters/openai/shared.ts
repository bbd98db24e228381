/** The parts of a request that Chat Completions and Responses write alike. */
import { toStrictJsonSchema } from 'openai/lib/transform'
import type { ModelFacts } from '../../core/model-info.ts'
import type { ToolResultBlock } from '../../frames/messages.ts'
import type { JsonSchema, Params, ToolSpec } from '../../frames/params.ts'
import { sha256 } from '../../platform/digest.ts'
import { toolAlias } from '../aliases.ts'
import { wordsOf } from '../attachments.ts'
import type { Marked } from '../cache-marks.ts'
import type { Fields } from '../provider.ts'
import { toObjectRoot } from '../schemas/object-root.ts'
import { toPortable } from '../schemas/portable.ts'
import { strictForOpenAI } from '../schemas/strict.ts'
import { dialectOf } from '../schemas/tools.ts'

const MAX_CACHE_KEY_LENGTH = 64
const NO_PARAMETERS = { type: 'object', properties: {} }

export function toFunction({ name, description, inputSchema, strict }: ToolSpec): Fields {
  return { name, description, parameters: { ...NO_PARAMETERS, ...inputSchema }, strict: strict || undefined }
}

export function toStrict(schema: JsonSchema): object | undefined {
  return strictForOpenAI(schema, toStrictJsonSchema)
}

/** The settings that have one name in both. */
export function toSharedSettings(params: Params): Fields {
  const { cacheKey, cacheTtl, cacheBreakpoints, logprobs } = params
  const ttl = cacheTtl === '30m' ? cacheTtl : undefined
  return {
    temperature: params.temperature,
    top_p: params.topP,
    top_logprobs: typeof logprobs === 'number' ? logprobs : undefined,
    parallel_tool_calls: params.parallelToolCalls,
    service_tier: params.serviceTier,
    prompt_cache_key: cacheKey && cacheKey.length > MAX_CACHE_KEY_LENGTH ? sha256(cacheKey) : cacheKey,
    prompt_cache_options:
      ttl || cacheBreakpoints ? { mode: cacheBreakpoints ? 'explicit' : undefined, ttl } : undefined,
    prompt_cache_retention: cacheTtl === '24h' ? cacheTtl : undefined,
  }
}

export const wantsLogprobs = ({ logprobs }: Params): boolean => logprobs !== undefined && logprobs !== false

/** The fields that a block's cache mark adds to its part. */
export type Marker = (block: Marked) => Fields | undefined

export const breakpoint: Marker = ({ cachePoint }) =>
  cachePoint ? { prompt_cache_breakpoint: { mode: 'explicit' } } : undefined

/** Strict where the schema allows it. Strict mode cannot express an optional property or free keys. */
export function toJsonFormat({ name, schema: given }: NonNullable<Params['outputSchema']>, facts: ModelFacts): Fields {
  const dialect = dialectOf(facts)
  const { schema } = toPortable(given, dialect)
  const strict = strictForOpenAI(schema, toStrictJsonSchema)
  const loose = (): object => (dialect.isGrammar ? schema : (toObjectRoot(schema) ?? schema))
  return { name: toolAlias(name), schema: strict ?? loose(), strict: strict !== undefined }
}

/** The words of a result. Neither protocol has a flag for a failure, so the words say it. */
export function resultText({ output, isError }: ToolResultBlock): string {
  const text = typeof output === 'string' ? output : output.flatMap((block) => wordsOf(block) ?? []).join('\n')
  return isError && !/^error\b/i.test(text) ? `Error: ${text}` : text
}
