/** Tools that Anthropic defines and you run. Claude knows them by their type, and any other model gets a schema. */
import type { Tool, ToolBehaviour } from '../../parts/tool.ts'
import { tool } from '../../tools/tool.ts'
import { BASH, TEXT_EDITOR } from '../../wire/client-tools.ts'

export interface BashInput {
  command?: string
  restart?: boolean
}

export interface TextEditorInput {
  command: 'view' | 'create' | 'str_replace' | 'insert'
  path: string
  view_range?: [first: number, last: number]
  file_text?: string
  old_str?: string
  new_str?: string
  insert_line?: number
  insert_text?: string
}

/**
 * Anthropic's `bash` tool, with your `execute`. Permission rules see its command line.
 *
 * @example
 * anthropicBash({ needsApproval: true, execute: ({ command }) => shell.run(command) })
 */
export function anthropicBash<Context = any>(behaviour: ToolBehaviour<BashInput, Context>): Tool<BashInput, Context> {
  return tool<typeof BASH.inputSchema, BashInput, Context>({
    name: 'bash',
    ...BASH,
    native: { anthropic: { type: 'bash_20250124' } },
    commandLine: ({ command = '' }) => ({ line: command }),
    ...behaviour,
  })
}

/** Anthropic's text editor tool, with your `execute`. It checks no path: that is yours to do. */
export function anthropicTextEditor<Context = any>(
  behaviour: ToolBehaviour<TextEditorInput, Context>,
): Tool<TextEditorInput, Context> {
  return tool<typeof TEXT_EDITOR.inputSchema, TextEditorInput, Context>({
    name: 'str_replace_based_edit_tool',
    ...TEXT_EDITOR,
    native: { anthropic: { type: 'text_editor_20250728' } },
    ...behaviour,
  })
}
