import type { JsonSchema } from '../../frames/params.ts'
import { renderOutput } from '../../frames/tool-output.ts'
import type { Schema } from '../../tools/schema.ts'
import type { Tool } from '../../parts/tool.ts'
import { tool, type ToolDefinition } from '../../tools/tool.ts'
import { assertScript, scriptOutput, type Script } from './run-script.ts'
import { isSpelledAs, parseWhole } from './script-json.ts'

export interface ScriptToolOptions<Input>
  extends Script, Omit<ToolDefinition<Input>, 'inputSchema' | 'execute' | 'external'> {
  /** An object with no properties by default. */
  inputSchema?: Schema<Input>
}

/** An executable as a tool. It reads the call's input on stdin, and what it writes to stdout is the result. */
export function scriptTool<Input = Record<string, unknown>>(options: ScriptToolOptions<Input>): Tool<Input> {
  const { name, description, inputSchema = { type: 'object', properties: {} }, jsonSchema } = options
  const { needsApproval, idempotent, annotations } = options
  assertScript(options)
  return tool<JsonSchema, Input>({
    name,
    description,
    inputSchema: inputSchema as JsonSchema,
    jsonSchema,
    needsApproval,
    idempotent,
    annotations,
    timeoutMs: Infinity, // The script has its own deadline, which reports what it had written.
    execute: async (input, { signal }) => toResult(await scriptOutput(options, input, signal)),
  })
}

/**
 * Hooks and readers get a value where the model will read the same from it: for content blocks, and for one line of
 * JSON that is written again as it was. All else stays the text that it is.
 */
function toResult(text: string): unknown {
  const { value, problem } = parseWhole(text)
  if (problem || typeof value === 'string') return text
  if (typeof renderOutput(value) !== 'string') return value
  return !text.trim().includes('\n') && isSpelledAs(value, text) ? value : text
}
