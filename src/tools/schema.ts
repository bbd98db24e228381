import { Validator, type OutputUnit } from '@cfworker/json-schema'
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import { describeError } from '../frames/errors.ts'
import type { JsonSchema } from '../frames/params.ts'
import { toCurrentDraft } from '../json/schema-drafts.ts'
import type { Validation } from '../parts/tool.ts'

/** A Standard Schema (zod, valibot, arktype) or plain JSON Schema. */
export type Schema<Value = unknown> = StandardSchemaV1<unknown, Value> | JsonSchema

export interface CompiledSchema<Value = unknown> {
  jsonSchema: JsonSchema
  /** The value is never the object that was passed in, so its user may change it. */
  validate(input: unknown): Promise<Validation<Value>>
}

const MAX_PROBLEMS = 20

/**
 * Turns a Standard Schema or a JSON Schema into a validator and the JSON Schema for the model. Give `jsonSchema` for a
 * Standard Schema that cannot describe itself.
 */
export function compileSchema<Value>(schema: Schema<Value>, jsonSchema?: JsonSchema): CompiledSchema<Value> {
  if (Object(schema) !== schema) throw new TypeError('A schema must be a Standard Schema or a JSON Schema object')
  return '~standard' in schema
    ? compileStandard(schema as StandardSchemaV1<unknown, Value>, jsonSchema)
    : compileJson(schema)
}

function compileStandard<Value>(schema: StandardSchemaV1<unknown, Value>, given?: JsonSchema): CompiledSchema<Value> {
  return {
    jsonSchema: given ?? describe(schema),
    async validate(input) {
      const result = await schema['~standard'].validate(structuredClone(input))
      if (!result.issues) return { value: result.value }
      const problems = result.issues.slice(0, MAX_PROBLEMS).map(({ path = [], message }) => {
        const keys = path.map((part) => String(typeof part === 'object' ? part.key : part))
        return problemAt(keys, message)
      })
      return { problems }
    },
  }
}

function describe(schema: StandardSchemaV1): JsonSchema {
  const { vendor, jsonSchema } = schema['~standard'] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>
  const advice = 'Give one beside it, as `jsonSchema`.'
  if (!jsonSchema) throw new TypeError(`This ${vendor} schema cannot describe itself as JSON Schema. ${advice}`)
  try {
    const { $schema: _, ...described } = jsonSchema.input({ target: 'draft-2020-12' })
    return described
  } catch (thrown) {
    throw new TypeError(`This ${vendor} schema has no JSON Schema: ${describeError(thrown)}. ${advice}`)
  }
}

function compileJson<Value>(schema: JsonSchema): CompiledSchema<Value> {
  if (Object.values(schema).some((value) => '~standard' in Object(value))) {
    throw new TypeError('These are the fields of a schema. Put them in one, as in z.object({ ... })')
  }
  // The validator writes into the schema that it is given.
  const validator = new Validator(toCurrentDraft(JSON.parse(JSON.stringify(schema)) as JsonSchema), '2020-12', false)
  return {
    jsonSchema: schema,
    async validate(input) {
      const value = structuredClone(input ?? null) as Value
      const { valid, errors } = validator.validate(value)
      return valid ? { value } : { problems: leafProblems(errors) }
    },
  }
}

/** The validator also reports each parent of a fault, which tells a model nothing. */
function leafProblems(errors: OutputUnit[]): string[] {
  return errors
    .filter(({ keyword }) => !['properties', 'items', 'prefixItems', '$ref', 'allOf', 'false'].includes(keyword))
    .concat(errors.every(({ keyword }) => keyword === 'properties' || keyword === 'false') ? errors : [])
    .slice(0, MAX_PROBLEMS)
    .map(({ instanceLocation, error }) => problemAt(instanceLocation.split('/').slice(1), error))
}

function problemAt(path: string[], message: string): string {
  return path.length > 0 ? `${path.join('.')}: ${message}` : message
}
