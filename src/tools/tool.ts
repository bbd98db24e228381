import type { StandardSchemaV1 } from '@standard-schema/spec'
import { assertFunction, assertPositive } from '../core/checks.ts'
import type { ModelRequest } from '../core/request.ts'
import type { Run } from '../core/types.ts'
import { describeError } from '../frames/errors.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { Decision, JsonSchema, PendingCall, ToolSpec } from '../frames/params.ts'
import type { Frame } from '../frames/types.ts'
import { compileSchema, type CompiledSchema, type Schema } from './schema.ts'

export interface ToolContext {
  /** Fires on cancel, and at the call's deadline. */
  signal: AbortSignal
  /** The call's id. It stays the same when the call resumes, so it serves as an idempotency key. */
  id: string
  /** The request that the model was answering. The run's metadata is in `request.params`. */
  request: ModelRequest
  /** The run that the call is part of, for layers. Use `signal` above, which is the call's own. */
  run?: Run
  /** Sends an EVENT to the run's reader. It waits while the reader is behind. */
  emit(frame: Frame<'EVENT'>): Promise<void>
  /** How this call was left, when it is being resumed. */
  resumed?: PendingCall
  /** The decisions about this call, and those about calls inside it (their `path` starts with its id). */
  decisions: Decision[]
}

interface ToolBehaviour<Input> {
  /** Returns a string, any JSON value, content blocks, or an `outcome()`. */
  execute?(input: Input, context: ToolContext): unknown
  /** The caller runs it: the run ends with the call pending, and goes on when it is given the result. */
  external?: boolean
  needsApproval?: boolean | { ask(input: Input, context: ToolContext): boolean | Promise<boolean> }['ask']
  /** Overrides the deadline for calls of this tool. */
  timeoutMs?: number
  /** Safe to run again with the same id when a worker died in the middle of it. */
  idempotent?: boolean
}

export interface ToolDefinition<Input, InputSchema = Schema<Input>> extends ToolBehaviour<Input> {
  name: string
  description?: string
  inputSchema: InputSchema
  /** What the model is told, for a Standard Schema that cannot describe itself. */
  jsonSchema?: JsonSchema
}

export interface Tool<Input = unknown> extends ToolSpec, ToolBehaviour<Input> {
  validate: CompiledSchema<Input>['validate']
}

/** How a call came out. `error` is what was thrown, for observers; it never reaches a frame. */
export type ToolOutcome =
  | { output: unknown; isError?: boolean; error?: unknown; pending?: undefined }
  | { pending: Pick<PendingCall, 'awaiting' | 'children' | 'state'> }

/** Runs one call. `tool` is absent when the model named one that does not exist. */
export type ToolHandler = (call: ToolCall, context: ToolContext & { tool?: Tool }) => Promise<ToolOutcome>

/** Goes around every call: to observe, change, skip or journal it. */
export type ToolLayer = (next: ToolHandler) => ToolHandler

type InputOf<InputSchema, Otherwise> = InputSchema extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<InputSchema>
  : Otherwise

/** With a Standard Schema the input's type is inferred. With JSON Schema it is what `execute` declares. */
export function tool<InputSchema extends Schema, Declared = Record<string, any>>(
  definition: ToolDefinition<InputOf<InputSchema, Declared>, InputSchema>,
): Tool<InputOf<InputSchema, Declared>> {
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

const outcomes = new WeakSet<object>()

/** For `execute` to return when plain output is not enough: an error with content, or a call left pending. */
export function outcome(value: ToolOutcome): ToolOutcome {
  outcomes.add(value)
  return value
}

export function toOutcome(returned: unknown): ToolOutcome {
  return outcomes.has(returned as object) ? (returned as ToolOutcome) : { output: returned }
}
