/** Tools that OpenAI defines and you run. The Responses API gets their own form, and any other protocol a schema. */
import type { JsonSchema } from '../../frames/params.ts'
import type { Tool, ToolBehaviour } from '../../parts/tool.ts'
import { tool } from '../../tools/tool.ts'
import { APPLY_PATCH, freeTextSchema, SHELL } from '../../wire/client-tools.ts'

export interface ApplyPatchInput {
  type: 'create_file' | 'update_file' | 'delete_file'
  path: string
  /** In OpenAI's V4A format. A deletion has none. */
  diff?: string
}

export interface ShellInput {
  commands: string[]
  timeout_ms?: number | null
  max_output_length?: number | null
}

export interface CustomToolDefinition<Context = any> extends ToolBehaviour<{ input: string }, Context> {
  name: string
  description?: string
  /** Holds the text to a grammar. Only OpenAI enforces it: other models are shown it. */
  grammar?: { syntax: 'lark' | 'regex'; definition: string }
}

/** OpenAI's `apply_patch` tool, with your `execute`. It checks no path: that is yours to do. A throw fails the patch. */
export function openaiApplyPatch<Context = any>(
  behaviour: ToolBehaviour<ApplyPatchInput, Context>,
): Tool<ApplyPatchInput, Context> {
  const native = { responses: { type: 'apply_patch' } }
  return tool<JsonSchema, ApplyPatchInput, Context>({ name: 'apply_patch', ...APPLY_PATCH, native, ...behaviour })
}

/**
 * OpenAI's `shell` tool, with your `execute`. That returns text, or `{ stdout, stderr, exitCode, timedOut }` for each
 * command. Permission rules see the commands as lines of one script.
 */
export function openaiShell<Context = any>(behaviour: ToolBehaviour<ShellInput, Context>): Tool<ShellInput, Context> {
  return tool<JsonSchema, ShellInput, Context>({
    name: 'shell',
    ...SHELL,
    native: { responses: { type: 'shell' } },
    commandLine: ({ commands }) => ({ line: commands.join('\n') }),
    ...behaviour,
  })
}

/**
 * A tool whose input is free text and not JSON. `execute` gets it as `{ input }`.
 *
 * @example
 * openaiCustomTool({ name: 'sql', description: 'Runs a query.', execute: ({ input }) => database.query(input) })
 */
export function openaiCustomTool<Context = any>({
  grammar,
  ...definition
}: CustomToolDefinition<Context>): Tool<{ input: string }, Context> {
  return tool<JsonSchema, { input: string }, Context>({
    ...definition,
    inputSchema: freeTextSchema(grammar?.definition),
    native: { responses: { type: 'custom', ...(grammar && { format: { type: 'grammar', ...grammar } }) } },
  })
}
