/**
 * A schema in the part of JSON Schema that services take. It allows all that the original allows, and perhaps more,
 * so input is still validated against the original.
 */
import type { JsonSchema } from '../../frames/params.ts'
import { toCurrentDraft } from '../../json/schema-drafts.ts'
import { lookUp } from '../../json/schema-nodes.ts'
import { isFields } from '../fields.ts'
import { describing, hasType, mapChildren, propertiesOf, withNote, without } from '../../json/schema-walk.ts'

export interface Dialect {
  /** References are replaced by what they name. */
  inlinesRefs?: boolean
  /** The server compiles the schema into a grammar. */
  isGrammar?: boolean
  /** The names that a tool's own parameters may have. */
  parameterNames?: RegExp
}

export interface Portable {
  schema: JsonSchema
  /** A reference was recursive, led nowhere or was one too many, and now allows any value of its type. */
  isLoosened: boolean
}

/** References can double a schema at each level. */
const MAX_INLINED_NODES = 5000
/** A grammar has a rule for each repetition. */
const MAX_REPETITIONS = 1000
const TYPES = new Set(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'])
const DEFINITION = /^#(\/(\$defs|definitions)\/[^/]+)?$/
/** What a grammar can hold: anchors at both ends, and no escape, lookaround or lazy repetition. */
const PLAIN_PATTERN = /^\^(?!.*(\\|\(\?|[*+?}]\?|\d{4}\}|\$.|[^[]\^)).*\$$/

export function toPortable(given: JsonSchema, { inlinesRefs, isGrammar }: Dialect): Portable {
  const root = toCurrentDraft(given)
  let budget = MAX_INLINED_NODES
  let isLoosened = false

  function visit(node: JsonSchema, path: JsonSchema[]): JsonSchema {
    budget--
    if (typeof node.$ref === 'string') {
      const target = resolve(root, node.$ref)
      if (target && !inlinesRefs && DEFINITION.test(node.$ref)) return mapChildren(node, (child) => visit(child, path))
      const rest = without(node, ['$ref'])
      if (target && !path.includes(target) && budget > 0) return visit({ ...target, ...rest }, [...path, target])
      isLoosened = true
      return visit({ ...(target?.type !== undefined && { type: target.type }), ...rest }, path)
    }
    const own = inlinesRefs ? without(node, ['$defs', 'definitions']) : node
    const mended = withItems(withoutOddForms(mapChildren(own, (child) => visit(child, path))))
    return isGrammar ? forGrammar(mended) : mended
  }

  const schema = visit(root, [root])
  return { schema, isLoosened }
}

export function resolve(root: JsonSchema, ref: string): JsonSchema | undefined {
  const target =
    lookUp(root, ref) ??
    lookUp(
      root,
      ref.replace(/(%[\da-f]{2})+/gi, (code) => new URLSearchParams(`=${code}`).get('')!),
    )
  return isFields(target) ? target : undefined
}

/** A type that JSON Schema lacks, such as Python's `str`, and properties that may not be given. */
function withoutOddForms(node: JsonSchema): JsonSchema {
  const isKnown = [node.type ?? []].flat().every((type) => TYPES.has(type as string))
  const properties = propertiesOf(node)
  const banned = Object.keys(properties).filter((name) => properties[name] === false)
  const kept = banned.length > 0 ? { ...node, properties: without(properties, banned) } : node
  return isKnown ? kept : describing(kept, ['type'])
}

/** Every array gets one schema for its items. A tuple's order moves to the description. */
function withItems(node: JsonSchema): JsonSchema {
  const [members, rest] = Array.isArray(node.items)
    ? [node.items, node.additionalItems]
    : [node.prefixItems, node.items]
  if (!Array.isArray(members)) return hasType(node, 'array') && !isFields(rest) ? { ...node, items: {} } : node
  const isClosed = rest === false || (typeof node.maxItems === 'number' && node.maxItems <= members.length)
  const items = isClosed ? anyOf(members) : isFields(rest) ? anyOf([...members, rest]) : {}
  const plain = {
    ...(isClosed && { maxItems: members.length }),
    ...without(node, ['prefixItems', 'additionalItems']),
    items,
  }
  return withNote(plain, `The items, in order: ${JSON.stringify(members)}`)
}

export function anyOf(options: unknown[]): JsonSchema {
  const distinct = [...new Map(options.filter(isFields).map((each) => [JSON.stringify(each), each])).values()]
  return distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {})
}

function forGrammar(node: JsonSchema): JsonSchema {
  const bounds = ['minLength', 'maxLength', 'minItems', 'maxItems'].filter((key) => Number(node[key]) > MAX_REPETITIONS)
  const isHard = typeof node.pattern === 'string' && !PLAIN_PATTERN.test(node.pattern)
  // Beside a format, a pattern only spells it out, at length.
  const kept = isHard && node.format ? without(node, ['pattern']) : node
  return describing(kept, [...bounds, ...(isHard ? ['pattern'] : []), 'not'])
}
