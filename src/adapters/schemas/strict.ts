/** Strict modes compile a schema, and refuse the request if they cannot. Each function gives nothing where that would happen. */
import type { JsonSchema } from '../../frames/params.ts'
import { toPortable } from './portable.ts'
import { describing, hasType, mapChildren, nodesOf, propertiesOf, requiredOf, without } from '../../json/schema-walk.ts'

/** An SDK's own rewrite for its strict mode. It throws at some of what that mode refuses. */
type Rewrite = (schema: JsonSchema) => object

const STRUCTURAL = ['allOf', 'not', 'if', 'patternProperties', 'dependentRequired', 'dependentSchemas', 'dependencies']
const OPENAI_FORMATS = /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/
const OPENAI_UNCHECKED = [
  'default',
  'uniqueItems',
  'contains',
  'minContains',
  'maxContains',
  'propertyNames',
  'minProperties',
  'maxProperties',
  'contentEncoding',
  'contentMediaType',
  'unevaluatedItems',
  'unevaluatedProperties',
]

export function strictForAnthropic(given: JsonSchema, rewrite: Rewrite): object | undefined {
  const { schema, isLoosened } = toPortable(given, { inlinesRefs: true })
  const nodes = nodesOf(schema).map(({ node }) => node)
  const optional = nodes.map((node) =>
    Object.keys(propertiesOf(node)).filter((name) => !requiredOf(node).includes(name)),
  )
  // The stated limit is 24 in all, but one object with 24 is already too complex for it.
  const hasFewOptional = optional.flat().length <= 24 && optional.every(({ length }) => length < 24)
  const unions = nodes.filter(({ anyOf, oneOf, type }) => anyOf ?? oneOf ?? Array.isArray(type))
  const compiles = !isLoosened && hasFewOptional && unions.length <= 16 && nodes.every(isExpressible)
  return compiles ? attempt(rewrite, schema) : undefined
}

const MAX_STRICT_TOOLS = 20

/** Anthropic compiles all the strict schemas of a request together, and its limits are for their sum. */
export function strictToolForAnthropic(schema: JsonSchema, others: JsonSchema[], rewrite: Rewrite): object | undefined {
  const all = [...others, schema].map((each) => toPortable(each, { inlinesRefs: true }).schema)
  const together = { type: 'object', properties: Object.fromEntries(all.entries()), required: Object.keys(all) }
  const fits = others.length < MAX_STRICT_TOOLS && (others.length === 0 || strictForAnthropic(together, (same) => same))
  return fits ? strictForAnthropic(schema, rewrite) : undefined
}

export function strictForOpenAI(portable: JsonSchema, rewrite: Rewrite): object | undefined {
  const schema = forOpenAI(portable)
  const nodes = nodesOf(schema)
  const total = (count: (node: JsonSchema) => number): number => nodes.reduce((sum, { node }) => sum + count(node), 0)
  const compiles =
    schema.type === 'object' &&
    !schema.anyOf &&
    nodes.every(({ node, depth }) => depth <= 10 && isExpressible(node)) &&
    total((node) => Object.keys(propertiesOf(node)).length) <= 5000 &&
    total((node) => (Array.isArray(node.enum) ? node.enum.length : 0)) <= 1000
  return compiles ? attempt(rewrite, schema) : undefined
}

function forOpenAI(node: JsonSchema): JsonSchema {
  const { format, pattern, oneOf, anyOf } = node
  const unchecked = [...OPENAI_UNCHECKED]
  if (typeof format === 'string' && !OPENAI_FORMATS.test(format)) unchecked.push('format')
  const looksAround = typeof pattern === 'string' && /\(\?<?[=!]|\\[1-9pP]/.test(pattern)
  // Beside a format, a pattern only spells it out, at length.
  const kept = looksAround && format ? without(node, ['pattern']) : node
  const plain = describing(kept, looksAround ? [...unchecked, 'pattern'] : unchecked)
  return mapChildren(oneOf && !anyOf ? { ...without(plain, ['oneOf']), anyOf: oneOf } : plain, forOpenAI)
}

function isExpressible(node: JsonSchema): boolean {
  const { type, properties, additionalProperties = !properties, anyOf, oneOf, $ref } = node
  // The SDKs close an object with free keys without a word, which leaves `{}` as its only value.
  if (hasType(node, 'object') && additionalProperties !== false) return false
  const union = anyOf ?? oneOf
  if ((union && properties) || (anyOf && oneOf) || STRUCTURAL.some((key) => key in node)) return false
  return (type ?? union ?? $ref ?? node.enum ?? node.const) !== undefined
}

function attempt(rewrite: Rewrite, schema: JsonSchema): object | undefined {
  try {
    return rewrite(schema)
  } catch {
    return undefined
  }
}
