import type { JsonSchema } from '../../frames/params.ts'
import type { Schema } from '../../tools/schema.ts'
import type { Tool } from '../../parts/tool.ts'
import { tool, type ToolDefinition } from '../../tools/tool.ts'
import { assertScript, runScript, type Script } from './run-script.ts'

export interface ScriptToolOptions<Input>
  extends Script, Omit<ToolDefinition<Input>, 'inputSchema' | 'execute' | 'external'> {
  /** An object with no properties by default. */
  inputSchema?: Schema<Input>
}

/** An executable as a tool. It reads the call's input on stdin, and what it writes to stdout is the result. */
export function scriptTool<Input = Record<string, unknown>>(options: ScriptToolOptions<Input>): Tool<Input> {
  const { name, description, inputSchema = { type: 'object', properties: {} }, jsonSchema } = options
  const { needsApproval, idempotent } = options
  assertScript(options)
  return tool<JsonSchema, Input>({
    name,
    description,
    inputSchema: inputSchema as JsonSchema,
    jsonSchema,
    needsApproval,
    idempotent,
    timeoutMs: Infinity, // The script has its own deadline, which reports what it had written.
    execute: async (input, { signal }) => runScript(options, input, signal),
  })
}
