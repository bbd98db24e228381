/** Reading a JSON Schema. What is not understood allows everything, so that no valid value is taken for a misfit. */
import type { JsonSchema } from '../frames/params.ts'

export interface SchemaNode {
  type?: string | string[]
  properties?: Record<string, Subschema>
  patternProperties?: unknown
  additionalProperties?: Subschema
  required?: string[]
  items?: Subschema | Subschema[]
  prefixItems?: Subschema[]
  enum?: unknown[]
  const?: unknown
  anyOf?: Subschema[]
  oneOf?: Subschema[]
  allOf?: Subschema[]
  $ref?: string
}

export type Subschema = SchemaNode | boolean | undefined

export function lookUp(root: JsonSchema, ref: string): Subschema {
  const [start, ...keys] = ref.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'))
  const step = (node: JsonSchema | undefined, key: string): JsonSchema | undefined =>
    Object.hasOwn(Object(node), key) ? (node![key] as JsonSchema) : undefined
  return start === '#' ? keys.reduce(step, root) : undefined
}

export function fieldSchema(node: SchemaNode, key: string): Subschema {
  if (Object.hasOwn(node.properties ?? {}, key)) return node.properties![key]
  return node.patternProperties ? undefined : node.additionalProperties
}

export function itemSchema({ prefixItems, items }: SchemaNode, at: number): Subschema {
  return prefixItems?.[at] ?? (Array.isArray(items) ? items[at] : items)
}

/** Whether a value has one of the node's types, and is one of its constants. */
export function hasKind(value: unknown, node: SchemaNode): boolean {
  const kind = kindOf(value)
  const isConstant = (each: unknown): boolean => each === value || (typeof each === 'object' && kindOf(each) === kind)
  if (Array.isArray(node.enum) && !node.enum.some(isConstant)) return false
  if (node.const !== undefined && !isConstant(node.const)) return false
  const isType = (type: string): boolean => type === kind || (type === 'integer' && Number.isInteger(value))
  return Array.isArray(node.type) ? node.type.some(isType) : isType(node.type ?? kind)
}

function kindOf(value: unknown): string {
  return value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value
}
