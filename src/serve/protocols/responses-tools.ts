/** The tools of a Responses client. A model gets each as a plain function, and its calls go back in their own form. */
import type { Params, ToolSpec } from '../../frames/params.ts'
import type { CallPiece } from '../../wire/reply.ts'
import { invalid, list, name, object, oneOf, optional, string, type Fields } from '../fields.ts'
import { CLIENT_SETTINGS, readTool } from '../settings.ts'

export interface ClientTools {
  /** Reads a list of tools. */
  declare(value: unknown, path: string): void
  /** Reads `tool_choice`, and gives the tools that it leaves. */
  choose(value: unknown, path: string): Pick<Params, 'tools' | 'toolChoice'>
  toWire(call: CallPiece): CallPiece
}

/** The name by which a model knows the tool of this declaration, call or choice. */
export function readToolName(fields: Fields, path: string): string {
  const namespace = optional(fields.namespace, `${path}.namespace`, name)
  return (namespace ? `${namespace}__` : '') + name(fields.name, `${path}.name`)
}

export function createClientTools(): ClientTools {
  const specs: ToolSpec[] = []
  const forms = new Map<string, Pick<CallPiece, 'name' | 'namespace' | 'isCustom'>>()

  function add(value: unknown, path: string, namespace?: string): void {
    const tool = object(value, path)
    if (tool.type === 'namespace' && !namespace) {
      const group = name(tool.name, `${path}.name`)
      return void list(tool.tools, `${path}.tools`, (member, at) => add(member, at, group))
    }
    const isCustom = tool.type === 'custom'
    if (!isCustom && tool.type !== 'function') {
      invalid(
        `${path}.type`,
        `must be function, custom or namespace: this server has no ${name(tool.type, `${path}.type`)} tool`,
      )
    }
    const spec = readTool(tool, path, 'parameters')
    const known = readToolName({ name: spec.name, namespace }, path)
    specs.push({
      ...spec,
      name: known,
      ...(isCustom && { inputSchema: freeTextSchema(tool.format, `${path}.format`) }),
    })
    forms.set(known, { name: spec.name, namespace, isCustom })
  }

  function choose(value: unknown, path: string): Pick<Params, 'tools' | 'toolChoice'> {
    if (typeof value !== 'object')
      return { tools: specs, toolChoice: optional(value, path, CLIENT_SETTINGS.toolChoice) }
    const choice = object(value, path)
    if (oneOf(choice.type, `${path}.type`, ['function', 'custom', 'allowed_tools']) !== 'allowed_tools') {
      return { tools: specs, toolChoice: { name: readToolName(choice, path) } }
    }
    const allowed = new Set(list(choice.tools, `${path}.tools`, (tool, at) => readToolName(object(tool, at), at)))
    const toolChoice = oneOf(choice.mode ?? 'auto', `${path}.mode`, ['auto', 'required'])
    return { tools: specs.filter((spec) => allowed.has(spec.name)), toolChoice }
  }

  function toWire(call: CallPiece): CallPiece {
    const form = forms.get(call.name)
    return { ...call, ...form, ...(form?.isCustom && { fragments: [freeTextOf(call.fragments.join(''))] }) }
  }

  return { declare: (value, path) => void list(value, path, (tool, at) => add(tool, at)), choose, toWire }
}

/** The model is shown the tool's grammar. Nothing enforces it. */
function freeTextSchema(format: unknown, path: string): ToolSpec['inputSchema'] {
  const grammar = optional(optional(format, path, object)?.definition, `${path}.definition`, string)
  const input = { type: 'string', ...(grammar && { description: `Text that matches this grammar:\n${grammar}` }) }
  return { type: 'object', properties: { input }, required: ['input'], additionalProperties: false }
}

/** A model that ignored the schema has its arguments passed on as it wrote them. */
function freeTextOf(written: string): string {
  try {
    return string((JSON.parse(written) as Fields).input, 'input')
  } catch {
    return written
  }
}
