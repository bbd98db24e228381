/** The settings that any client may send. All others belong to the operator. */
import type { Params, ToolSpec } from '../frames/params.ts'
import { count, invalid, list, name, object, oneOf, optional, string, type Reader } from './fields.ts'

const EFFORTS = ['minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const

export function readTool(value: unknown, path: string, schemaField = 'inputSchema'): ToolSpec {
  const tool = object(value, path)
  const description = optional(tool.description, `${path}.description`, string)
  return {
    name: name(tool.name, `${path}.name`),
    ...(description !== undefined && { description }),
    inputSchema: optional(tool[schemaField], `${path}.${schemaField}`, object) ?? { type: 'object', properties: {} },
  }
}

export function readEffort(value: unknown, path: string): Params['reasoning'] {
  const effort = oneOf(value, path, ['none', ...EFFORTS])
  return effort !== 'none' && { effort }
}

export const CLIENT_SETTINGS = {
  systemSuffix: string,
  maxTokens: count,
  temperature: (value, path) =>
    typeof value === 'number' && value >= 0 && value <= 2 ? value : invalid(path, 'must be a number from 0 to 2'),
  stopSequences: (value, path) => list(value, path, string),
  reasoning: (value, path) => value !== false && readEffort(object(value, path).effort, `${path}.effort`),
  tools: (value, path) => list(value, path, readTool),
  toolChoice: (value, path) =>
    typeof value === 'string'
      ? oneOf(value, path, ['auto', 'none', 'required'])
      : { name: name(object(value, path).name, `${path}.name`) },
  outputSchema(value, path) {
    const format = object(value, path)
    return { name: name(format.name, `${path}.name`), schema: object(format.schema, `${path}.schema`) }
  },
} satisfies { [Key in keyof Params]: Reader<Params[Key]> }

/** A client's `toolChoice` is about its own tools. It neither names the agent's nor takes them away. */
export function confineToolChoice({ tools = [], toolChoice, ...params }: Params): Params {
  const names = new Set(tools.map((tool) => tool.name))
  if (names.size < tools.length) invalid('tools', 'must not have two of the same name')
  if (typeof toolChoice === 'object' && !names.has(toolChoice.name)) {
    invalid('tool_choice', 'must name one of the tools in the request')
  }
  return tools.length === 0 || toolChoice === 'none' ? params : { ...params, tools, toolChoice }
}
