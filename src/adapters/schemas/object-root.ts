/** Services want one plain object at the root of a tool's schema: no union, reference or constant. */
import type { JsonSchema } from '../../frames/params.ts'
import { isFields } from '../fields.ts'
import { anyOf, resolve } from './portable.ts'
import { describing, hasType, propertiesOf, requiredOf, withNote, without } from '../../json/schema-walk.ts'

const COMBINERS = ['allOf', 'anyOf', 'oneOf']

/** One object with the fields of every branch, or nothing if the schema allows no object. */
export function toObjectRoot(root: JsonSchema): JsonSchema | undefined {
  const flattened = new Map<JsonSchema, JsonSchema | undefined>()

  function flatten(node: unknown): JsonSchema | undefined {
    if (!isFields(node)) return undefined
    // A branch that leads back to itself adds nothing.
    if (!flattened.has(node)) flattened.set(node, undefined).set(node, merge(node))
    return flattened.get(node)
  }

  function merge(node: JsonSchema): JsonSchema | undefined {
    if (node.type !== undefined && !hasType(node, 'object')) return undefined
    const listAt = (key: string): unknown[] => (Array.isArray(node[key]) ? node[key] : [])
    const named = typeof node.$ref === 'string' ? [resolve(root, node.$ref)] : []
    const parts = [...named, ...listAt('allOf')].map(flatten)
    const options = [...listAt('anyOf'), ...listAt('oneOf')]
    const branches = options.map(flatten).filter(isFields)
    if (!parts.every(isFields) || (options.length > 0 && branches.length === 0)) return undefined

    const own = { ...describing(without(node, ['$ref', ...COMBINERS]), ['enum', 'const', 'not']), type: 'object' }
    if (parts.length + branches.length === 0) return own
    const shared = requiredOf(branches[0] ?? {}).filter((name) =>
      branches.every((each) => requiredOf(each).includes(name)),
    )
    const merged = {
      ...(parts.length === 1 && branches.length === 0 && parts[0]),
      ...own,
      properties: Object.assign(eitherProperties(branches), ...[...parts, own].map(propertiesOf)) as JsonSchema,
      required: [...new Set([...[own, ...parts].flatMap(requiredOf), ...shared])],
    }
    return branches.length > 1
      ? withNote(merged, `The input has one of these forms: ${branches.map(outline).join(' | ')}`)
      : merged
  }

  return flatten(root)
}

function eitherProperties(branches: JsonSchema[]): JsonSchema {
  const forms = new Map<string, unknown[]>()
  for (const [name, form] of branches.flatMap((each) => Object.entries(propertiesOf(each)))) {
    forms.set(name, [...(forms.get(name) ?? []), form])
  }
  return Object.fromEntries([...forms].map(([name, each]) => [name, anyOf(each)]))
}

/** Such as `{ action: "open", id, note? }`. */
function outline(branch: JsonSchema): string {
  const properties = propertiesOf(branch)
  const required = requiredOf(branch)
  const fields = [...new Set([...Object.keys(properties), ...required])].map((name) => {
    const constant = (properties[name] as JsonSchema | undefined)?.const
    return `${name}${required.includes(name) ? '' : '?'}${constant === undefined ? '' : `: ${JSON.stringify(constant)}`}`
  })
  return `{ ${fields.join(', ')} }${typeof branch.description === 'string' ? ` (${branch.description})` : ''}`
}
