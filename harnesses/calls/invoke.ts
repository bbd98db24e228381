import { compileSchema } from 'it-harness'
import type { Prompt, Schema, StopReason, ToolCall, ToolSpec, Usage } from 'it-harness'
import { assertOptions, callOnce, noAnswer, type CallOptions } from './call-once.ts'

export interface InvokeOptions extends CallOptions {
  /** Declared to the model, and never run. */
  tools?: readonly (Omit<ToolSpec, 'inputSchema'> & { inputSchema: Schema })[]
}

export interface InvokeResult {
  text: string
  toolCalls: ToolCall[]
  stopReason: StopReason
  usage: Usage
}

/** One model call, for a loop of your own. */
export async function invoke(messages: Prompt, options: InvokeOptions): Promise<InvokeResult> {
  assertOptions(options, 'invoke')
  const tools = options.tools?.map(({ name, description, inputSchema }) => ({
    name,
    ...(description !== undefined && { description }),
    inputSchema: compileSchema(inputSchema).jsonSchema,
  }))
  const result = await callOnce(messages, options, { settings: { tools, maxIterations: 1 } })
  const { text, toolCalls, stopReason, usage, iterations, pending } = result
  if (iterations === 0 && pending) {
    throw noAnswer({ ...result, detail: `these calls have no result: ${pending.map(({ id }) => id).join(', ')}` })
  }
  return { text, toolCalls, stopReason, usage }
}
