import type { StandardSchemaV1 } from '@standard-schema/spec'
import { assertFunction, assertPositive } from '../core/checks.ts'
import { describeError } from '../frames/errors.ts'
import type { JsonSchema, ToolSpec } from '../frames/params.ts'
import type { Tool, ToolBehaviour, ToolOutcome } from '../parts/tool.ts'
import { compileSchema, type Schema } from './schema.ts'

export interface ToolDefinition<Input, InputSchema = Schema<Input>, Context = any>
  extends ToolBehaviour<Input, Context>, Pick<ToolSpec, 'strict' | 'deferLoading' | 'native'> {
  name: string
  description?: string
  inputSchema: InputSchema
  /** What the model is told, for a Standard Schema that cannot describe itself. */
  jsonSchema?: JsonSchema
}

/** The input that a schema gives `execute`. */
export type InputOf<InputSchema, Otherwise> = InputSchema extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<InputSchema>
  : Otherwise

/**
 * Makes a tool. With a Standard Schema the input's type is inferred. With JSON Schema it is what `execute` declares.
 *
 * @example
 * const add = tool({ name: 'add', inputSchema: z.object({ a: z.number(), b: z.number() }), execute: ({ a, b }) => a + b })
 */
export function tool<InputSchema extends Schema, Declared = Record<string, any>, Context = any>(
  definition: ToolDefinition<InputOf<InputSchema, Declared>, InputSchema, Context>,
): Tool<InputOf<InputSchema, Declared>, Context> {
  const { inputSchema, jsonSchema, ...rest } = definition
  const { name, execute, external, timeoutMs } = rest
  if (typeof name !== 'string' || name === '') throw new TypeError('A tool needs a name')
  if (!external) assertFunction(execute, `Tool ${name}: execute, unless the tool is external,`)
  if (timeoutMs !== undefined) assertPositive(timeoutMs, `Tool ${name}: timeoutMs`)
  try {
    const compiled = compileSchema(inputSchema as Schema<InputOf<InputSchema, Declared>>, jsonSchema)
    return { ...rest, inputSchema: compiled.jsonSchema, validate: compiled.validate }
  } catch (thrown) {
    throw new TypeError(`Tool ${name}: inputSchema: ${describeError(thrown)}`, { cause: thrown })
  }
}

/** Tells an outcome from output that happens to have the same fields. */
class Outcome {}

/** For `execute` to return when plain output is not enough: an error with content, or a call left pending. */
export function outcome(value: ToolOutcome): ToolOutcome {
  return Object.assign(new Outcome(), value)
}

export function toOutcome(returned: unknown): ToolOutcome {
  return returned instanceof Outcome ? ({ ...(returned as object) } as ToolOutcome) : { output: returned }
}
