/** A user's schema as a provider takes it, and a reply as a value of it. */
import { coerceJson, compileSchema, describeError, salvageJson } from 'it-harness'
import type { JsonSchema, Schema, Validation } from 'it-harness'

export interface AnswerSchema<Value> {
  /** Always of an object, which is all that providers take. */
  jsonSchema: JsonSchema
  /** The field of that object which holds the answer, where the answer is not the object itself. */
  field?: string
  read(reply: string): Promise<Validation<Value>>
}

const FIELD = 'value'

const isObject = (value: unknown): value is Record<string, unknown> => Object(value) === value && !Array.isArray(value)

export function answerSchema<Value>(schema: Schema<Value>, given?: JsonSchema): AnswerSchema<Value> {
  const compiled = compileSchema(schema, given)
  const isWrapped = compiled.jsonSchema.type !== 'object'
  const fields = isWrapped ? [FIELD] : Object.keys(compiled.jsonSchema.properties ?? {})
  const hasFields = (value: unknown): boolean => isObject(value) && fields.some((each) => Object.hasOwn(value, each))
  const coerce = (value: unknown): Validation<unknown> => coerceJson(value, compiled.jsonSchema, { loose: true })
  // A schema whose fields are all optional would pass an envelope as it is, and lose what is in it.
  function opened(value: unknown): unknown {
    if (isWrapped || hasFields(value)) return value
    const coerced = coerce(value)
    return !coerced.problems && hasFields(coerced.value) ? coerced.value : value
  }

  async function check(written: unknown): Promise<Validation<Value>> {
    const value = isWrapped && isObject(written) && Object.keys(written).join() === FIELD ? written[FIELD] : written
    // This comes first, since a schema that converts strings itself would round a long number.
    const coerced = coerce(value)
    if (coerced.problems) return coerced
    const exact = await compiled.validate(value)
    return exact.problems && coerced.value !== value ? compiled.validate(coerced.value) : exact
  }

  async function readJson(reply: string): Promise<Validation<Value>> {
    const values = (await salvageJson(reply)).map(opened)
    // The last attempt at the answer stands or falls alone: what came before it is a draft or an example.
    const attempt = values.find(hasFields)
    let likeliest: Validation<Value> | undefined
    for (const value of attempt ? [attempt] : values) {
      const checked = await check(value)
      if (!checked.problems) return checked
      likeliest ??= checked
    }
    // A label, unlike other text, cannot be mistaken for prose.
    if (!likeliest && compiled.jsonSchema.enum) return check(reply.trim())
    return likeliest ?? { problems: ['It holds no complete, well-formed JSON value.'] }
  }

  // A transform can throw, and so can a value that is nested too deeply.
  const read: AnswerSchema<Value>['read'] = (reply) =>
    readJson(reply).catch((thrown: unknown) => ({ problems: [describeError(thrown)] }))

  return isWrapped ? { jsonSchema: inObject(compiled.jsonSchema), field: FIELD, read } : { ...compiled, read }
}

function inObject(schema: JsonSchema): JsonSchema {
  const moveRef = (key: string, value: unknown): unknown =>
    key === '$ref' && typeof value === 'string'
      ? value.replace(/^#(?=$|\/(?!\$defs\/|definitions\/))/, `#/properties/${FIELD}`)
      : value
  const { $defs, definitions, $schema: _, ...value } = JSON.parse(JSON.stringify(schema), moveRef) as JsonSchema
  return {
    type: 'object',
    properties: { [FIELD]: value },
    required: [FIELD],
    additionalProperties: false,
    ...($defs !== undefined && { $defs }),
    ...(definitions !== undefined && { definitions }),
  }
}
