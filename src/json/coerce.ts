/** Near misses between a value and its JSON Schema. Only the form of a value changes: nothing is added. */
import type { JsonSchema } from '../frames/params.ts'
import type { Validation } from '../parts/tool.ts'
import { isDeepEqual } from '../platform/equal.ts'
import { createForms, isInexactNumber, soleEntry } from './forms.ts'
import { isObject, type JsonObject } from './parse.ts'
import { fieldSchema, hasKind, itemSchema, lookUp, type SchemaNode, type Subschema } from './schema-nodes.ts'

export interface CoerceOptions {
  /**
   * Also takes forms that are likely and not certain: one item for a list and the reverse, a whole number for a string,
   * a label in another case, and an object inside an envelope, such as `{ "result": { ... } }`. Off by default.
   */
  loose?: boolean
}

/** How a value meets a schema's types, constants and required fields. Whatever is valid fits, unchanged. */
interface Fit {
  value: unknown
  /** `'kind'`: the value is of another kind. `'inside'`: something within it is missing or does not fit. */
  fault?: 'kind' | 'inside'
  /** Digits that would be rounded, where the schema takes no string. */
  inexact?: { path: string[]; digits: string }
}

/** What lies deeper is left as it is. */
const MAX_DEPTH = 128

/**
 * Mends the parts of a JSON value that have exactly one meaning under `schema`: a quoted number, boolean, list or
 * object, and `null` for an optional field. It does not validate: what it cannot mend stays, for a validator to report.
 * Its only problem is a number that would have to be rounded. A value that needs no mending is returned itself.
 */
export function coerceJson(
  value: unknown,
  schema: JsonSchema,
  { loose = false }: CoerceOptions = {},
): Validation<unknown> {
  const formsOf = createForms(loose)
  const byReference = new Map<Subschema, Map<unknown, Fit>>()

  /** Takes the first form of the value that is of the schema's kind. */
  function fit(given: unknown, node: Subschema, name: string, depth: number): Fit {
    if (depth > MAX_DEPTH) return { value: given }
    const asGiven = match(given, node, depth)
    if (asGiven.fault !== 'kind') return asGiven
    for (const form of formsOf(given, name)) {
      const found = match(form, node, depth)
      if (found.fault !== 'kind') return found
    }
    return {
      value: given,
      fault: 'kind',
      ...(isInexactNumber(given) && { inexact: { path: [], digits: String(given) } }),
    }
  }

  function match(given: unknown, node: Subschema, depth: number): Fit {
    if (node === false) return { value: given, fault: 'kind' }
    if (!isObject(node as unknown)) return { value: given }
    const { $ref, allOf, anyOf, oneOf } = node as SchemaNode
    let found = matchOwn(given, node as SchemaNode, depth)
    const add = (next: Fit): void => {
      found = { value: next.value, fault: next.fault ?? found.fault, inexact: found.inexact ?? next.inexact }
    }
    if (typeof $ref === 'string' && found.fault !== 'kind') add(matchOnce(found.value, lookUp(schema, $ref), depth))
    for (const part of Array.isArray(allOf) ? allOf : [])
      if (found.fault !== 'kind') add(match(found.value, part, depth))
    for (const union of [anyOf, oneOf]) {
      if (Array.isArray(union) && found.fault !== 'kind') add(matchUnion(found.value, union, depth))
    }
    return found
  }

  /** Remembering keeps the cost linear under recursive unions, and ends a cycle of references. */
  function matchOnce(given: unknown, node: Subschema, depth: number): Fit {
    const known = byReference.get(node) ?? new Map<unknown, Fit>()
    byReference.set(node, known)
    if (!known.has(given)) known.set(given, { value: given, fault: 'kind' }).set(given, match(given, node, depth))
    return known.get(given)!
  }

  function matchUnion(given: unknown, branches: Subschema[], depth: number): Fit {
    const ofKind = branches.map((branch) => match(given, branch, depth)).filter(({ fault }) => fault !== 'kind')
    if (ofKind.length === 0) return { value: given, fault: 'kind' }
    const fitting = ofKind.filter(({ fault }) => !fault)
    if (fitting.some((each) => each.value === given)) return { value: given }
    const [first, ...others] = fitting.length > 0 ? fitting : ofKind
    const isAgreed = others.every((each) => isDeepEqual(each.value, first!.value))
    const inexact = fitting.length > 0 ? undefined : ofKind.find((each) => each.inexact)?.inexact
    return isAgreed || loose ? { ...first!, inexact } : { value: given, fault: 'inside', inexact }
  }

  function matchOwn(written: unknown, node: SchemaNode, depth: number): Fit {
    const given = loose ? asLabel(written, node) : written
    const wanted = loose && node.properties ? { type: 'object', ...node } : node
    if (!hasKind(given, wanted)) return { value: written, fault: 'kind' }
    if (isObject(given)) return matchFields(loose ? outOfEnvelope(given, node) : given, node, depth + 1)
    if (!Array.isArray(given)) return { value: given }
    const items = given.map((item, at): Entry => [String(at), fit(item, itemSchema(node, at), '', depth + 1)])
    const isChanged = items.some(([, item], at) => item.value !== given[at])
    return holding(isChanged ? items.map(([, item]) => item.value) : given, items)
  }

  function matchFields(given: JsonObject, node: SchemaNode, depth: number): Fit {
    const required = Array.isArray(node.required) ? node.required : []
    const all = Object.keys(given).map((key): Entry => [key, fit(given[key], fieldSchema(node, key), key, depth)])
    // In a map, as opposed to a field that the schema names, null may ask for the entry to be removed.
    const isOption = (key: string): boolean =>
      !required.includes(key) &&
      (loose || node.additionalProperties === false || Object.hasOwn(node.properties ?? {}, key))
    const kept = all.filter(([key, field]) => !(given[key] === null && field.fault && isOption(key)))
    const isChanged = kept.length < all.length || kept.some(([key, field]) => field.value !== given[key])
    const found = holding(isChanged ? Object.fromEntries(kept.map(([key, field]) => [key, field.value])) : given, kept)
    return required.every((key) => Object.hasOwn(given, key)) ? found : { ...found, fault: 'inside' }
  }

  const found = fit(value, schema, '', 0)
  if (found.inexact) return { problems: [describeInexact(found.inexact)] }
  // Equal strings were decoded once, and the copy keeps two fields from sharing one object.
  return { value: found.value === value ? value : JSON.parse(JSON.stringify(found.value)) }
}

type Entry = [key: string, fit: Fit]

/** The fit of a list or an object, from those of its entries. */
function holding(value: unknown, entries: Entry[]): Fit {
  if (entries.every(([, { fault }]) => !fault)) return { value }
  const [key, { inexact } = {}] = entries.find(([, each]) => each.inexact) ?? []
  return { value, fault: 'inside', inexact: inexact && { ...inexact, path: [key!, ...inexact.path] } }
}

function describeInexact({ path, digits }: NonNullable<Fit['inexact']>): string {
  const shown = digits.length > 40 ? `${digits.slice(0, 40)}...` : digits
  const problem = `${shown} cannot be held as a number without rounding, and the schema takes no string here.`
  return path.length > 0 ? `${path.join('.')}: ${problem}` : problem
}

/** The one label that differs from the text by its case alone. */
function asLabel(value: unknown, node: SchemaNode): unknown {
  if (typeof value !== 'string' || !(Array.isArray(node.enum) || 'const' in node)) return value
  const lower = value.trim().toLowerCase()
  const alike = (node.enum ?? [node.const]).filter((each) => typeof each === 'string' && each.toLowerCase() === lower)
  return alike.length === 1 ? alike[0] : value
}

/** An unknown key is only an envelope where what is under it is the object that `node` describes. */
function outOfEnvelope(value: JsonObject, node: SchemaNode): JsonObject {
  const { properties = {}, required = [], additionalProperties } = node
  const [key, inner] = soleEntry(value) ?? []
  if (!isObject(inner) || Object.hasOwn(properties, key!)) return value
  const isInside = (field: string): boolean => Object.hasOwn(inner, field)
  const isContent =
    required.length > 0 ? required.every(isInside) : !additionalProperties && Object.keys(properties).some(isInside)
  return isContent ? inner : value
}
