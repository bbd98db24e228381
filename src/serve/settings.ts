/** The settings that any client may send. All others belong to the operator. */
import type { Params, ToolSpec } from '../frames/params.ts'
import { between, boolean, count, invalid, list, name, object, oneOf, optional, string } from './fields.ts'
import type { FieldReader, Reader } from './fields.ts'

const EFFORTS = ['minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const

export function readTool(value: unknown, path: string, schemaField = 'inputSchema'): ToolSpec {
  const tool = object(value, path)
  const description = optional(tool.description, `${path}.description`, string)
  return {
    name: name(tool.name, `${path}.name`),
    ...(description !== undefined && { description }),
    inputSchema: optional(tool[schemaField], `${path}.${schemaField}`, object) ?? { type: 'object', properties: {} },
    ...(typeof tool.strict === 'boolean' && { strict: tool.strict }),
  }
}

export function readEffort(value: unknown, path: string): Params['reasoning'] {
  const effort = oneOf(value, path, ['none', ...EFFORTS])
  return effort !== 'none' && { effort }
}

export const CLIENT_SETTINGS = {
  systemSuffix: string,
  maxTokens: count,
  temperature: between(0, 2),
  topP: between(0, 1),
  topK: count,
  seed: (value, path) => (Number.isInteger(value) ? Number(value) : invalid(path, 'must be a whole number')),
  presencePenalty: between(-2, 2),
  frequencyPenalty: between(-2, 2),
  parallelToolCalls: boolean,
  cacheKey: string,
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

/** The settings that the three model APIs spell alike. The tier sets the price, so the operator must allow it. */
export function readSampling(field: FieldReader, allowedSettings: readonly string[]): Params {
  return {
    topP: field('top_p', CLIENT_SETTINGS.topP),
    topK: field('top_k', (value, path) => (value === 0 || value === -1 ? undefined : count(value, path))),
    seed: field('seed', CLIENT_SETTINGS.seed),
    presencePenalty: field('presence_penalty', CLIENT_SETTINGS.presencePenalty),
    frequencyPenalty: field('frequency_penalty', CLIENT_SETTINGS.frequencyPenalty),
    parallelToolCalls: field('parallel_tool_calls', boolean),
    cacheKey: field('prompt_cache_key', string),
    serviceTier: allowedSettings.includes('serviceTier') ? field('service_tier', name) : undefined,
  }
}

/** OpenAI's formats. Chat has the schema and its name under `json_schema`, and Responses beside the type. */
export function readFormat(value: unknown, path: string, key?: 'json_schema'): Params['outputSchema'] {
  const format = object(value, path)
  const type = oneOf(format.type, `${path}.type`, ['text', 'json_object', 'json_schema'])
  if (type === 'json_schema')
    return CLIENT_SETTINGS.outputSchema(key ? format[key] : format, key ? `${path}.${key}` : path)
  return type === 'json_object' ? { name: 'answer', schema: { type: 'object' } } : undefined
}

/** A client's `toolChoice` is about its own tools. It neither names the agent's nor takes them away. */
export function confineToolChoice({ tools = [], toolChoice, ...params }: Params): Params {
  const names = new Set(tools.map((tool) => tool.name))
  if (names.size < tools.length) invalid('tools', 'must not have two of the same name')
  if (typeof toolChoice === 'object' && !names.has(toolChoice.name)) {
    invalid('tool_choice', 'must name one of the tools in the request')
  }
  return tools.length === 0 || toolChoice === 'none' ? params : { ...params, tools, toolChoice }
}
