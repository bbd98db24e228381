/** Walks a JSON Schema. */
import { isObject, type Wire } from './rule.ts'

export interface SchemaNode {
  /** An object, or `true` or `false`, or whatever else stands where a schema should. */
  schema: any
  path: string[]
}

const DEFINITIONS = ['$defs', 'definitions']
const BY_NAME = ['properties', 'patternProperties', ...DEFINITIONS]
const NESTED = ['items', 'prefixItems', 'anyOf', 'oneOf', 'allOf', 'additionalProperties']

/** The schema and all those in it. References are not followed. */
export function* nodesOf(schema: unknown, path: string[] = []): Generator<SchemaNode> {
  yield { schema, path }
  if (!isObject(schema)) return
  for (const keyword of [...BY_NAME, ...NESTED]) {
    const inner = schema[keyword]
    if (Array.isArray(inner) || (BY_NAME.includes(keyword) && isObject(inner))) {
      for (const [name, each] of Object.entries(inner)) yield* nodesOf(each, [...path, keyword, name])
    } else if (isObject(inner)) yield* nodesOf(inner, [...path, keyword])
  }
}

export function hasType(schema: Wire, type: string): boolean {
  return [schema.type].flat().includes(type)
}

export function propertiesOf(schema: Wire | null): [name: string, schema: any][] {
  return isObject(schema?.properties) ? Object.entries(schema.properties) : []
}

export function optionalOf(schema: Wire | null): string[] {
  const required = new Set(Array.isArray(schema?.required) ? schema.required : [])
  return propertiesOf(schema).flatMap(([name]) => (required.has(name) ? [] : name))
}

/** What a reference within `root` points to, if anything. */
export function resolve(root: Wire, reference: unknown): unknown {
  if (typeof reference !== 'string' || !/^#(\/|$)/.test(reference)) return undefined
  const steps = decodeURIComponent(reference).split('/').slice(1)
  return steps.reduce((at, step) => at?.[step.replaceAll('~1', '/').replaceAll('~0', '~')], root)
}

/** A chain of references that comes back to its start, if there is one. */
export function findCycle(root: Wire): string[] | undefined {
  const cleared = new Set<string>()
  function visit(chain: string[]): string[] | undefined {
    for (const { schema, path } of nodesOf(resolve(root, chain.at(-1)))) {
      const reference = schema?.$ref
      if (typeof reference !== 'string' || DEFINITIONS.includes(path[0]!) || cleared.has(reference)) continue
      if (chain.includes(reference)) return [...chain.slice(chain.indexOf(reference)), reference]
      const cycle = visit([...chain, reference])
      if (cycle) return cycle
      cleared.add(reference)
    }
    return undefined
  }
  return visit(['#'])
}

const TYPES = new Set<unknown>(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'])

/** What makes one node no JSON Schema of draft 2020-12, such as a habit of an older draft or of OpenAPI. */
export function findInvalidKeyword(schema: unknown): string | undefined {
  if (!isObject(schema)) return typeof schema === 'boolean' ? undefined : 'schema'
  const isInvalid: Record<string, (value: unknown) => boolean> = {
    type: (type) => ![type].flat().every((each) => TYPES.has(each)),
    required: (names) => !Array.isArray(names),
    enum: (values) => !Array.isArray(values),
    properties: (properties) => !isObject(properties),
    items: Array.isArray,
    exclusiveMinimum: (bound) => typeof bound !== 'number',
    exclusiveMaximum: (bound) => typeof bound !== 'number',
  }
  return Object.keys(isInvalid).find((keyword) => schema[keyword] != null && isInvalid[keyword]!(schema[keyword]))
}
