/** The tools of a Messages client. The agent's model may be any, so one that is declared by its type gets a schema. */
import type { ToolSpec } from '../../frames/params.ts'
import { BASH, computer, MEMORY, TEXT_EDITOR, type Description } from '../../wire/client-tools.ts'
import { count, invalid, name, object, type Fields } from '../fields.ts'
import { readTool } from '../settings.ts'
import { readHostedTool } from './hosted-tools.ts'

function predefined(tool: Fields, path: string): Description {
  const type = name(tool.type, `${path}.type`)
  switch (type.replace(/_\d{8}$/, '')) {
    case 'bash':
      return BASH
    case 'text_editor':
      return TEXT_EDITOR
    case 'memory':
      return MEMORY
    case 'computer':
      return computer(
        count(tool.display_width_px, `${path}.display_width_px`),
        count(tool.display_height_px, `${path}.display_height_px`),
      )
    default:
      return invalid(`${path}.type`, `must be a tool that the client runs: this server has no ${type} tool`)
  }
}

export function readMessagesTool(value: unknown, path: string, allowedSettings: readonly string[]): ToolSpec[] {
  const tool = object(value, path)
  if ((tool.type ?? 'custom') === 'custom') return [readTool(tool, path, 'input_schema')]
  // No tool of a client is deferred here, so there is nothing to search for.
  if (String(tool.type).startsWith('tool_search_tool')) return []
  const hosted = readHostedTool(tool, path, 'anthropic', allowedSettings)
  return [hosted ?? { ...predefined(tool, path), name: name(tool.name, `${path}.name`) }]
}
