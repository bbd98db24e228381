/** The parts of a request that Chat Completions and Responses write alike. */
import { toStrictJsonSchema } from 'openai/lib/transform'
import type { ModelFacts } from '../../core/model-info.ts'
import type { ToolResultBlock } from '../../frames/messages.ts'
import type { Params, ToolSpec } from '../../frames/params.ts'
import { toolAlias } from '../aliases.ts'
import { wordsOf } from '../attachments.ts'
import type { Fields } from '../provider.ts'
import { toObjectRoot } from '../schemas/object-root.ts'
import { toPortable } from '../schemas/portable.ts'
import { strictForOpenAI } from '../schemas/strict.ts'
import { dialectOf } from '../schemas/tools.ts'

export function toFunction({ name, description, inputSchema }: ToolSpec): Fields {
  return { name, description, parameters: { type: 'object', properties: {}, ...inputSchema } }
}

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
