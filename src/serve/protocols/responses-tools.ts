/** The tools of a Responses client. Any model can take each as a function, and its calls go back in their own form. */
import type { Params, ToolSpec } from '../../frames/params.ts'
import { APPLY_PATCH, freeTextSchema, SHELL } from '../../wire/client-tools.ts'
import type { CallPiece } from '../../wire/reply.ts'
import { callTypeOfTool } from '../../wire/responses-calls.ts'
import { fieldsOf, invalid, list, name, object, oneOf, optional, string, type Fields } from '../fields.ts'
import { CLIENT_SETTINGS, readTool } from '../settings.ts'
import { readHostedTool } from './hosted-tools.ts'

export interface ClientTools {
  /** Reads a list of tools. With `isFound`, those that are known already are passed over. */
  declare(value: unknown, path: string, isFound?: boolean): void
  /** Reads `tool_choice`, and gives the tools that it leaves. */
  choose(value: unknown, path: string): Pick<Params, 'tools' | 'toolChoice'>
  toWire(call: CallPiece): CallPiece
}

/** The name by which a model knows the tool of this declaration, call or choice. */
export function readToolName(fields: Fields, path: string): string {
  const namespace = optional(fields.namespace, `${path}.namespace`, name)
  return (namespace ? `${namespace}__` : '') + name(fields.name, `${path}.name`)
}

export function createClientTools(allowedSettings: readonly string[]): ClientTools {
  const specs: ToolSpec[] = []
  const forms = new Map<string, Pick<CallPiece, 'name' | 'namespace' | 'callType'>>()

  function add(value: unknown, path: string, isFound: boolean, namespace?: string): void {
    const tool = object(value, path)
    if (tool.type === 'namespace' && !namespace) {
      const group = name(tool.name, `${path}.name`)
      return void list(tool.tools, `${path}.tools`, (member, at) => add(member, at, isFound, group))
    }
    // No tool of a client is deferred here, so there is nothing for the provider to search for.
    if (tool.type === 'tool_search' && tool.execution !== 'client') return
    const hosted = readHostedTool(tool, path, 'responses', allowedSettings)
    if (hosted) return void specs.push(hosted)
    const spec = readClientTool(tool, path)
    const known = readToolName({ name: spec.name, namespace }, path)
    // A tool that a search has found may be among those that the request declares.
    if (isFound && forms.has(known)) return
    specs.push({ ...spec, name: known })
    forms.set(known, { name: spec.name, namespace, callType: callTypeOfTool(tool.type) })
  }

  function choose(value: unknown, path: string): Pick<Params, 'tools' | 'toolChoice'> {
    if (typeof value !== 'object')
      return { tools: specs, toolChoice: optional(value, path, CLIENT_SETTINGS.toolChoice) }
    const choice = object(value, path)
    if (choice.type !== 'allowed_tools') return { tools: specs, toolChoice: { name: readChosen(choice, path) } }
    const allowed = new Set(list(choice.tools, `${path}.tools`, (tool, at) => readChosen(object(tool, at), at)))
    const toolChoice = oneOf(choice.mode ?? 'auto', `${path}.mode`, ['auto', 'required'])
    return { tools: specs.filter((spec) => allowed.has(spec.name)), toolChoice }
  }

  return {
    declare: (value, path, isFound = false) => void list(value, path, (tool, at) => add(tool, at, isFound)),
    choose,
    toWire: (call) => ({ ...call, ...forms.get(call.name) }),
  }
}

/** A tool that has no name is chosen by its type. */
function readChosen(choice: Fields, path: string): string {
  const type = name(choice.type, `${path}.type`)
  if (type === 'function' || type === 'custom') return readToolName(choice, path)
  return type.replace(/^web_search.*/, 'web_search').replace('code_interpreter', 'code_execution')
}

function readClientTool(tool: Fields, path: string): ToolSpec {
  const type = name(tool.type, `${path}.type`)
  if (type === 'function') return readTool(tool, path, 'parameters')
  if (type === 'tool_search') return readTool({ ...tool, name: type }, path, 'parameters')
  if (type === 'apply_patch') return { name: type, ...APPLY_PATCH, native: { responses: { type } } }
  if (type === 'shell' && (fieldsOf(tool.environment, `${path}.environment`)('type', name) ?? 'local') === 'local') {
    return { name: type, ...SHELL, native: { responses: { type } } }
  }
  if (type !== 'custom') invalid(`${path}.type`, `must be a tool that the client runs: this server has no ${type} tool`)
  const format = fieldsOf(tool.format, `${path}.format`)
  const definition = format('definition', string)
  const grammar = definition && { format: { type: 'grammar', syntax: format('syntax', name), definition } }
  return {
    ...readTool(tool, path),
    inputSchema: freeTextSchema(definition),
    native: { responses: { type, ...grammar } },
  }
}
