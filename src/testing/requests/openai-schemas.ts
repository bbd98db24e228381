/** OpenAI's rules for the schemas of functions and of output, which both its APIs share. */
import { isObject, type Wire } from './rule.ts'
import { findInvalidKeyword, hasType, nodesOf, optionalOf, propertiesOf, resolve } from './schema-nodes.ts'

const MAX_PROPERTIES = 5000
const MAX_ENUM_VALUES = 1000
const MAX_NESTING = 10

const FORMATS = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uuid']
const NOT_AT_ROOT = ['oneOf', 'anyOf', 'allOf', 'enum', 'not']
const NOT_STRICT = [
  ['oneOf', 'allOf', 'not', 'if', 'then', 'else', 'dependentRequired', 'dependentSchemas'],
  ['propertyNames', 'minProperties', 'maxProperties', 'unevaluatedProperties', 'uniqueItems', 'contains'],
].flat()

/** What is wrong with a function's parameters, or with a strict output schema. */
export function* schemaProblems(root: unknown, isStrict: boolean): Generator<string> {
  if (!isObject(root) || (root.type !== 'object' && Object.keys(root).length > 0)) {
    return yield `schema must be a JSON Schema of 'type: "object"', got 'type: "${(root as Wire)?.type ?? 'None'}"'.`
  }
  if (NOT_AT_ROOT.some((keyword) => keyword in root)) {
    yield `schema must have type 'object' and not have '${NOT_AT_ROOT.join("'/'")}' at the top level.`
  }
  const nodes = [...nodesOf(root)]
  for (const { schema, path } of nodes) {
    const context = `In context=(${path.map((step) => `'${step}'`).join(', ')}),`
    const invalid = findInvalidKeyword(schema)
    if (invalid) yield `${context} '${invalid}' is not valid under any of the given schemas.`
    if (isObject(schema) && hasType(schema, 'array') && schema.items === undefined) {
      yield `${context} array schema missing items.`
    }
    if (isStrict)
      for (const problem of strictProblems(isObject(schema) ? schema : {}, root)) yield `${context} ${problem}`
  }
  if (!isStrict) return
  const properties = nodes.flatMap(({ schema }) => propertiesOf(schema)).length
  const values = nodes.flatMap(({ schema }) => schema?.enum ?? []).length
  const nesting = nodes.reduce(
    (most, { path }) => Math.max(most, path.filter((step) => step === 'properties').length),
    0,
  )
  if (properties > MAX_PROPERTIES) yield `${properties} parameters exceeds limit of ${MAX_PROPERTIES}.`
  if (values > MAX_ENUM_VALUES)
    yield `Expected at most ${MAX_ENUM_VALUES} enum values in total, but received ${values}.`
  if (nesting > MAX_NESTING) yield `${nesting} levels of nesting exceeds limit of ${MAX_NESTING}.`
}

function* strictProblems(schema: Wire, root: Wire): Generator<string> {
  const { format, required, $ref: reference } = schema
  const forbidden = NOT_STRICT.filter((keyword) => keyword in schema)
  for (const keyword of forbidden) yield `'${keyword}' is not permitted.`
  if (forbidden.length === 0 && !schema.type && !schema.anyOf && !reference) yield "schema must have a 'type' key."
  if (format && hasType(schema, 'string') && !FORMATS.includes(format)) yield `'${format}' is not a valid format.`
  if (reference && resolve(root, reference) === undefined)
    yield `reference to component '${reference}' which was not found.`
  if (!hasType(schema, 'object')) return
  if (schema.additionalProperties !== false) yield "'additionalProperties' is required to be supplied and to be false."
  const demand = "'required' is required to be supplied and to be an array including every key in properties."
  const [missing] = optionalOf(schema)
  const extra = Array.isArray(required)
    ? required.find((name) => !Object.hasOwn(schema.properties ?? {}, name))
    : undefined
  if (missing !== undefined) yield `${demand} Missing '${missing}'.`
  if (extra !== undefined) yield `${demand} Extra required key '${extra}' supplied.`
}
