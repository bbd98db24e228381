/** The parts of a request that Chat Completions and Responses write alike. */
import { toStrictJsonSchema } from 'openai/lib/transform'
import type { ToolResultBlock } from '../../frames/messages.ts'
import type { Params, ToolSpec } from '../../frames/params.ts'
import { toolAlias } from '../aliases.ts'
import { wordsOf } from '../attachments.ts'
import type { Fields } from '../provider.ts'
import { strictSchema } from '../strict-schema.ts'

export function toFunction({ name, description, inputSchema }: ToolSpec): Fields {
  return { name, description, parameters: { type: 'object', properties: {}, ...inputSchema } }
}

/** Strict where the schema allows it. Strict mode cannot express an optional property or free keys. */
export function toJsonFormat({ name, schema }: NonNullable<Params['outputSchema']>): Fields {
  const strict = strictSchema(schema, toStrictJsonSchema)
  return { name: toolAlias(name), schema: strict ?? schema, strict: strict !== undefined }
}

/** The words of a result. Neither protocol has a flag for a failure, so the words say it. */
export function resultText({ output, isError }: ToolResultBlock): string {
  const text = typeof output === 'string' ? output : output.flatMap((block) => wordsOf(block) ?? []).join('\n')
  return isError && !/^error\b/i.test(text) ? `Error: ${text}` : text
}
