import { reask, wrap, type JsonSchema, type Layer, type ReaskOptions, type Result, type Verdict } from 'it-harness'
import type { StandardSchemaV1 } from '@standard-schema/spec'
import { answerSchema } from './answer-schema.ts'
import { MODES, writtenAnswer } from './ask-for-json.ts'
import { askInBestMode } from './choose-mode.ts'
import { assertFilter, rejection, type Filter } from './filter.ts'

export interface StructuredOptions<Value> extends ReaskOptions {
  /** A Standard Schema (zod, valibot, arktype) or plain JSON Schema. */
  schema: StandardSchemaV1<unknown, Value> | (JsonSchema & { '~standard'?: undefined })
  /** What the model is told, for a Standard Schema that cannot describe itself. */
  jsonSchema?: JsonSchema
  /** What the model knows the answer by: `final_answer` by default. */
  name?: string
  description?: string
  /** How to ask for JSON. By default, the first of `'native'`, `'tool'` and `'prompt'` that works for the model. */
  mode?: keyof typeof MODES
  /** Judges a value that has passed the schema. */
  filter?: Filter<Value>
}

/** A model layer. It makes a reply that calls no tool a value of the schema, which goes on its END as `output`. */
export function structured<Value>(options: StructuredOptions<Value>): { layer: Layer; name: string; field?: string } {
  const { name = 'final_answer', description, mode, filter } = options
  if (mode !== undefined && !Object.hasOwn(MODES, mode)) {
    throw new TypeError(`mode must be one of ${Object.keys(MODES).join(', ')}, not ${mode}`)
  }
  assertFilter(filter)
  const { jsonSchema, field, read } = answerSchema<Value>(options.schema, options.jsonSchema)

  async function judge(reply: Result): Promise<Verdict> {
    if (reply.toolCalls.length > 0) return undefined
    if (reply.reason === 'max_tokens') return { problem: 'The reply was cut off at its token limit.' }
    const checked = await read(writtenAnswer(reply))
    if (checked.problems) return { problem: `The answer does not fit its schema:\n- ${checked.problems.join('\n- ')}` }
    return (await rejection(filter, checked.value, reply)) ?? { output: checked.value }
  }

  const judging = reask(judge, options)
  const asking = (mode ? MODES[mode] : askInBestMode)({ name, description, schema: jsonSchema })
  const layer: Layer = (model) => wrap(model, judging, asking)
  return { layer, name, field }
}
