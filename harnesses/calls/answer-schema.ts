/** A user's schema as a provider takes it, and a reply as a value of it. */
import { compileSchema, describeError, type JsonSchema, type Schema, type Validation } from 'it-harness'
import { isObject, reconcile } from './reconcile.ts'
import { salvageJson } from './salvage.ts'

export interface AnswerSchema<Value> {
  /** Always of an object, which is all that providers take. */
  jsonSchema: JsonSchema
  /** The field of that object which holds the answer, where the answer is not the object itself. */
  field?: string
  read(reply: string): Promise<Validation<Value>>
}

const FIELD = 'value'

export function answerSchema<Value>(schema: Schema<Value>, given?: JsonSchema): AnswerSchema<Value> {
  const compiled = compileSchema(schema, given)
  const isWrapped = compiled.jsonSchema.type !== 'object'

  async function check(value: unknown): Promise<Validation<Value>> {
    try {
      const exact = await compiled.validate(value)
      return exact.problems ? await compiled.validate(reconcile(value, compiled.jsonSchema)) : exact
    } catch (thrown) {
      return { problems: [describeError(thrown)] } // A transform threw, or the value is nested too deeply.
    }
  }

  async function read(reply: string): Promise<Validation<Value>> {
    let likeliest: Validation<Value> | undefined
    for (const value of await salvageJson(reply)) {
      const hasField = isWrapped && isObject(value) && Object.keys(value).join() === FIELD
      const checked = await check(hasField ? value[FIELD] : value)
      if (!checked.problems) return checked
      likeliest ??= checked
    }
    return likeliest ?? { problems: ['It holds no complete, well-formed JSON value.'] }
  }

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
