/**
 * The tools of a Messages client. Some are declared by a type alone, since Claude knows their arguments. The agent's
 * model may be any, so it is told them.
 */
import type { JsonSchema, ToolSpec } from '../../frames/params.ts'
import { count, invalid, name, object, type Fields } from '../fields.ts'
import { readTool } from '../settings.ts'

const text = { type: 'string' }
const integer = { type: 'integer' }
const integers = { type: 'array', items: integer }
const choice = (words: string): JsonSchema => ({ type: 'string', enum: words.split(' ') })
const EDITING = { path: text, view_range: integers, file_text: text, old_str: text, new_str: text }
const INSERTING = { insert_line: integer, insert_text: text }

function spec(description: string, properties: JsonSchema, required: string[]): Omit<ToolSpec, 'name'> {
  return { description, inputSchema: { type: 'object', properties, required } }
}

function predefined(tool: Fields, path: string): Omit<ToolSpec, 'name'> {
  const type = name(tool.type, `${path}.type`)
  switch (type.replace(/_\d{8}$/, '')) {
    case 'bash':
      return spec(
        'Runs a command in a lasting shell, or restarts it.',
        { command: text, restart: { type: 'boolean' } },
        [],
      )
    case 'text_editor': {
      const command = choice('view create str_replace insert')
      return spec('Views, creates and edits text files.', { command, ...EDITING, ...INSERTING }, ['command', 'path'])
    }
    case 'memory': {
      const command = choice('view create str_replace insert delete rename')
      const properties = { command, ...EDITING, ...INSERTING, old_path: text, new_path: text }
      return spec('Keeps notes between conversations, as files under /memories.', properties, ['command'])
    }
    case 'computer': {
      const [width, height] = ['display_width_px', 'display_height_px'].map((key) => count(tool[key], `${path}.${key}`))
      const action = choice(
        'screenshot cursor_position mouse_move left_click right_click middle_click double_click triple_click ' +
          'left_click_drag left_mouse_down left_mouse_up scroll type key hold_key wait',
      )
      const scrolling = { scroll_direction: choice('up down left right'), scroll_amount: integer }
      const properties = {
        action,
        coordinate: integers,
        start_coordinate: integers,
        text,
        duration: integer,
        ...scrolling,
      }
      return spec(`Uses the mouse and keyboard of a screen of ${width} by ${height} pixels.`, properties, ['action'])
    }
    default:
      return invalid(`${path}.type`, `must be a tool that the client runs: this server has no ${type} tool`)
  }
}

export function readMessagesTool(value: unknown, path: string): ToolSpec {
  const tool = object(value, path)
  if ((tool.type ?? 'custom') === 'custom') return readTool(tool, path, 'input_schema')
  return { ...predefined(tool, path), name: name(tool.name, `${path}.name`) }
}
