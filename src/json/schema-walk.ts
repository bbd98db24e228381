/** Walking a JSON Schema by its keywords, so that a property named like a keyword is never taken for one. */
import type { JsonSchema } from '../frames/params.ts'
import { isObject } from './parse.ts'

const MAPS = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions']
const LISTS = ['anyOf', 'oneOf', 'allOf', 'prefixItems', 'items']
const SINGLES = [
  'items',
  'additionalProperties',
  'additionalItems',
  'propertyNames',
  'contains',
  'not',
  'if',
  'then',
  'else',
]

/** A copy with each direct subschema changed. `true` counts as `{}` where a schema object is usual. */
export function mapChildren(node: JsonSchema, change: (child: JsonSchema) => JsonSchema): JsonSchema {
  const visit = (child: unknown): unknown => (child === true ? change({}) : isObject(child) ? change(child) : child)
  const entries = Object.entries(node).map(([key, value]) => {
    if (Array.isArray(value)) return [key, LISTS.includes(key) ? value.map(visit) : value]
    if (!isObject(value)) return [key, value]
    if (!MAPS.includes(key)) return [key, SINGLES.includes(key) ? change(value) : value]
    return [key, Object.fromEntries(Object.entries(value).map(([name, child]) => [name, visit(child)]))]
  })
  return Object.fromEntries(entries) as JsonSchema
}

/** The schema and all that it holds, each with its depth in objects. References are not followed. */
export function nodesOf(root: JsonSchema): { node: JsonSchema; depth: number }[] {
  const found = [{ node: root, depth: 0 }]
  for (const { node, depth } of found) {
    mapChildren(node, (child) => (found.push({ node: child, depth: depth + (node.properties ? 1 : 0) }), child))
  }
  return found
}

export const hasType = (node: JsonSchema, type: string): boolean => [node.type].flat().includes(type)

export const propertiesOf = ({ properties }: JsonSchema): Record<string, unknown> =>
  isObject(properties) ? properties : {}

export const requiredOf = ({ required }: JsonSchema): string[] =>
  Array.isArray(required) ? (required as string[]) : []

export function without(node: JsonSchema, keys: string[]): JsonSchema {
  return Object.fromEntries(Object.entries(node).filter(([key]) => !keys.includes(key)))
}

export function withNote(node: JsonSchema, note: string): JsonSchema {
  return { ...node, description: typeof node.description === 'string' ? `${node.description}\n${note}` : note }
}

/** Moves keywords into the description, where the model still reads them. */
export function describing(node: JsonSchema, keys: string[]): JsonSchema {
  const moved = Object.entries(node).filter(([key]) => keys.includes(key))
  return moved.length > 0 ? withNote(without(node, keys), JSON.stringify(Object.fromEntries(moved))) : node
}
