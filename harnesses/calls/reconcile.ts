/** Near misses between a value and its schema. Only the form of a value changes: nothing is added or guessed. */
import type { JsonSchema } from 'it-harness'
import { parseJson } from './salvage.ts'

interface Node {
  type?: string | string[]
  properties?: Record<string, Node>
  additionalProperties?: Node | boolean
  required?: string[]
  items?: Node
  prefixItems?: Node[]
  enum?: unknown[]
  const?: unknown
  anyOf?: Node[]
  oneOf?: Node[]
  allOf?: Node[]
  $ref?: string
}

type JsonObject = Record<string, unknown>

/** Bounds the work on a schema that refers to itself. */
const MAX_DEPTH = 64

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** What does not fit is left as it is, for validation to report. */
export function reconcile(value: unknown, root: JsonSchema): unknown {
  /** The alternatives that a schema allows, with its references followed. */
  function branchesOf(node: Node | undefined, seen = new Set<Node>()): Node[] {
    if (!isObject(node as unknown) || seen.has(node!)) return []
    seen.add(node!)
    const { $ref, anyOf, oneOf, allOf, type, properties } = node!
    if ($ref) return branchesOf(lookUp(root, $ref), seen)
    const parts = type || properties ? undefined : (anyOf ?? oneOf ?? (allOf?.length === 1 ? allOf : undefined))
    if (parts) return parts.flatMap((part) => branchesOf(part, seen))
    return Array.isArray(type) ? type.map((each) => ({ ...node, type: each })) : [node!]
  }

  function fit(given: unknown, node: Node | undefined, name: string, depth: number): unknown {
    const branches = depth < MAX_DEPTH ? branchesOf(node) : []
    const forms = [given, ...otherForms(given, name, branches)]
    for (const form of forms) {
      const branch = branches.find((each) => isKindOf(form, each))
      if (branch) return fitInside(form, branch, depth + 1)
    }
    return given
  }

  function fitInside(given: unknown, node: Node, depth: number): unknown {
    if (Array.isArray(given)) return given.map((item, at) => fit(item, node.prefixItems?.[at] ?? node.items, '', depth))
    if (!isObject(given)) return given
    const { properties = {}, required = [], additionalProperties } = node
    const [key, inner] = soleEntry(given) ?? []
    if (isObject(inner) && !Object.hasOwn(properties, key!) && isOwnContent(inner, node)) {
      return fitInside(inner, node, depth)
    }

    const entries = Object.entries(given).flatMap(([field, item]) => {
      const child = Object.hasOwn(properties, field) ? properties[field] : (additionalProperties as Node)
      const branches = branchesOf(child)
      // Strict modes write null for an optional field that they leave out.
      const isLeftOut = item === null && branches.length > 0 && !branches.some((each) => isKindOf(null, each))
      return isLeftOut && !required.includes(field) ? [] : [[field, fit(item, child, field, depth)]]
    })
    return Object.fromEntries(entries)
  }

  return fit(value, root, '', 0)
}

/** Whether what is under an unknown key is the object that `node` describes, and so the key only an envelope. */
function isOwnContent(inner: JsonObject, { properties = {}, required = [], additionalProperties }: Node): boolean {
  const isInside = (field: string): boolean => Object.hasOwn(inner, field)
  if (required.length > 0) return required.every(isInside)
  return !additionalProperties && Object.keys(properties).some(isInside)
}

function lookUp(root: JsonSchema, ref: string): Node | undefined {
  const keys = ref.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'))
  return keys.shift() === '#' ? keys.reduce((node: JsonSchema, key) => node?.[key] as JsonSchema, root) : undefined
}

/** Whether a value has a branch's type, and the constants that tell that branch from others. */
function isKindOf(value: unknown, node: Node): boolean {
  if (node.enum) return node.enum.includes(value)
  if ('const' in node) return node.const === value
  const actual = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value
  const wanted = node.type ?? (node.properties ? 'object' : actual)
  if (wanted === 'integer') return Number.isInteger(value)
  if (wanted !== actual || !isObject(value)) return wanted === actual
  return Object.entries(node.properties ?? {}).every(
    ([key, child]) => child?.const === undefined || !Object.hasOwn(value, key) || value[key] === child.const,
  )
}

/** The same fact, written in other ways. */
function otherForms(value: unknown, name: string, branches: Node[], isUnwrapped = false): unknown[] {
  if (value === null) return []
  if (typeof value === 'string') return formsOfText(value.trim(), value, branches)
  if (typeof value !== 'object') return [...(Number.isSafeInteger(value) ? [JSON.stringify(value)] : []), [value]]
  if (isUnwrapped) return []

  const [key, inner] = soleEntry(value) ?? []
  // Another key, as in { cents: 500 }, says something about its value.
  const isWrapper = Array.isArray(value) || key === 'value' || key === name || Array.isArray(inner)
  const unwrapped = key !== undefined && isWrapper ? [inner, ...otherForms(inner, name, branches, true)] : []
  return Array.isArray(value) ? unwrapped : [...unwrapped, [value]]
}

function formsOfText(trimmed: string, text: string, branches: Node[]): unknown[] {
  const lower = trimmed.toLowerCase()
  const members = branches.flatMap((each) => each.enum ?? [each.const])
  const alike = members.filter((member) => typeof member === 'string' && member.toLowerCase() === lower)
  const parsed = parseJson(lower === 'true' || lower === 'false' ? lower : trimmed)
  const losesDigits = typeof parsed === 'number' && !(Math.abs(parsed) <= Number.MAX_SAFE_INTEGER)
  const isItem = trimmed !== '' && !/^[[{]/.test(trimmed)
  return [
    ...(alike.length === 1 ? alike : []),
    ...(parsed === undefined || losesDigits ? [] : [parsed]),
    ...(isItem ? [[text]] : isObject(parsed) ? [[parsed]] : []),
  ]
}

function soleEntry(value: object): [string, unknown] | undefined {
  const entries = Object.entries(value)
  return entries.length === 1 ? entries[0] : undefined
}
