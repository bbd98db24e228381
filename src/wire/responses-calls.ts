/** The calls that a client of the Responses API answers. Each type of tool has an item of its own for them. */
import { parseJson } from '../json/parse.ts'

type Item = Record<string, unknown>

interface CallForm {
  /** The type of the tool. It is also the tool's name, where the item has none. */
  tool: string
  /** The item's field for the arguments. */
  field: string
  isNamed?: boolean
  /** How the item's id begins. */
  prefix: string
  /** The type of the item that answers it. */
  answer: string
}

export const CALL_FORMS = {
  function_call: { tool: 'function', field: 'arguments', isNamed: true, prefix: 'fc', answer: 'function_call_output' },
  custom_tool_call: { tool: 'custom', field: 'input', isNamed: true, prefix: 'ctc', answer: 'custom_tool_call_output' },
  apply_patch_call: { tool: 'apply_patch', field: 'operation', prefix: 'apc', answer: 'apply_patch_call_output' },
  shell_call: { tool: 'shell', field: 'action', prefix: 'sh', answer: 'shell_call_output' },
  tool_search_call: { tool: 'tool_search', field: 'arguments', prefix: 'tsc', answer: 'tool_search_output' },
} satisfies Record<string, CallForm>

export type CallType = keyof typeof CALL_FORMS

export const CALL_TYPES = Object.keys(CALL_FORMS) as CallType[]

export function formOf(type: CallType): CallForm {
  return CALL_FORMS[type]
}

export function callTypeOfTool(toolType: unknown): CallType | undefined {
  return CALL_TYPES.find((type) => CALL_FORMS[type].tool === toolType)
}

/** A shell in a container, and a search that is not the client's, are the provider's to run. */
export function isClientCall<Given extends Item>(item: Given): item is Given & { type: CallType } {
  if (item.type === 'shell_call') return ((item.environment as Item | null | undefined)?.type ?? 'local') === 'local'
  if (item.type === 'tool_search_call') return item.execution === 'client'
  return CALL_TYPES.includes(item.type as CallType)
}

export function isAnswer({ type }: Item): boolean {
  return CALL_TYPES.some((each) => CALL_FORMS[each].answer === type)
}

/** A call's arguments as JSON text. The free text of a custom tool is `{ input }`. */
export function argumentsIn(item: Item & { type: CallType }): string | undefined {
  const value = item[CALL_FORMS[item.type].field]
  if (item.type === 'function_call' || value === undefined) return value as string | undefined
  return JSON.stringify(item.type === 'custom_tool_call' ? { input: value } : value)
}

/** A call as an item, from its arguments as JSON text. */
export function toCallItem(type: CallType, id: string, name: string, json: string): Item {
  if (type === 'function_call') return { type, call_id: id, name, arguments: json }
  const input = parseJson(json) as Item | null | undefined
  // A model that ignored the schema has its arguments passed on as it wrote them.
  if (type === 'custom_tool_call')
    return { type, call_id: id, name, input: typeof input?.input === 'string' ? input.input : json }
  const execution = type === 'tool_search_call' && { execution: 'client' }
  return { type, call_id: id, [CALL_FORMS[type].field]: input ?? {}, status: 'completed', ...execution }
}
