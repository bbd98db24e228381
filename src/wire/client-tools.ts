/**
 * Tools that a provider defines and its client runs. Its own models know their arguments, so they are declared by a
 * type alone. Any other model is told them as a schema.
 */
import type { JsonSchema, ToolSpec } from '../frames/params.ts'

export type Description = Pick<ToolSpec, 'description' | 'inputSchema'>

const text = { type: 'string' }
const integer = { type: 'integer' }
const integers = { type: 'array', items: integer }
const choice = (words: string): JsonSchema => ({ type: 'string', enum: words.split(' ') })
const EDITING = { path: text, view_range: integers, file_text: text, old_str: text, new_str: text }
const INSERTING = { insert_line: integer, insert_text: text }

function describe(description: string, properties: JsonSchema, required: string[]): Description {
  return { description, inputSchema: { type: 'object', properties, required } }
}

export const BASH = describe(
  'Runs a command in a lasting shell, or restarts it.',
  { command: text, restart: { type: 'boolean' } },
  [],
)

export const TEXT_EDITOR = describe(
  'Views, creates and edits text files.',
  { command: choice('view create str_replace insert'), ...EDITING, ...INSERTING },
  ['command', 'path'],
)

export const MEMORY = describe(
  'Keeps notes between conversations, as files under /memories.',
  {
    command: choice('view create str_replace insert delete rename'),
    ...EDITING,
    ...INSERTING,
    old_path: text,
    new_path: text,
  },
  ['command'],
)

export function computer(width: number, height: number): Description {
  const action = choice(
    'screenshot cursor_position mouse_move left_click right_click middle_click double_click triple_click ' +
      'left_click_drag left_mouse_down left_mouse_up scroll type key hold_key wait',
  )
  const scrolling = { scroll_direction: choice('up down left right'), scroll_amount: integer }
  const properties = { action, coordinate: integers, start_coordinate: integers, text, duration: integer, ...scrolling }
  return describe(`Uses the mouse and keyboard of a screen of ${width} by ${height} pixels.`, properties, ['action'])
}

export const APPLY_PATCH = describe(
  'Creates, changes or deletes one file. A diff has no file header: each hunk starts with @@, and each line with +, - or a space.',
  { type: choice('create_file update_file delete_file'), path: text, diff: text },
  ['type', 'path'],
)

export const SHELL = describe(
  'Runs shell commands, one after another.',
  {
    commands: { type: 'array', items: text },
    timeout_ms: { type: ['integer', 'null'] },
    max_output_length: { type: ['integer', 'null'] },
  },
  ['commands'],
)

/** The input of OpenAI's custom tool, which is free text. Another model is shown the grammar, and nothing enforces it. */
export function freeTextSchema(grammar: string | undefined): JsonSchema {
  const input = { type: 'string', ...(grammar && { description: `Text that matches this grammar:\n${grammar}` }) }
  return { type: 'object', properties: { input }, required: ['input'], additionalProperties: false }
}
