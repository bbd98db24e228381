/** Anthropic's rules for tools and for the schemas that it compiles: strict tools and the output format. */
import { isObject, matches, objects, repeated, type Wire } from './rule.ts'
import { findCycle, findInvalidKeyword, hasType, nodesOf, optionalOf, propertiesOf, resolve } from './schema-nodes.ts'

const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/
const PROPERTY_NAME = /^[a-zA-Z0-9_.-]{1,64}$/

/** Each counts over all the compiled schemas of a request. */
const MAX_STRICT_TOOLS = 20
const MAX_OPTIONAL = 24
const MAX_UNIONS = 16

const FORMATS = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'uri', 'ipv4', 'ipv6', 'uuid']
const NOT_COMPILED = [
  ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf', 'minLength', 'maxLength'],
  ['maxItems', 'uniqueItems', 'contains', 'prefixItems', 'not', 'if'],
  ['propertyNames', 'patternProperties', 'minProperties', 'maxProperties'],
].flat()

export function* tools(body: Wire): Generator<string> {
  const declared = objects(body.tools)
  if (body.tools != null && !Array.isArray(body.tools)) yield 'tools: Input should be a valid list'
  for (const [index, tool] of declared.entries()) {
    if ((tool.type ?? 'custom') !== 'custom') {
      if (tool.type === 'function') yield `tools.${index}: Input tag 'function' does not match any of the expected tags`
      continue
    }
    const at = `tools.${index}.custom`
    if (!matches(tool.name, TOOL_NAME)) yield `${at}.name: String should match pattern '${TOOL_NAME.source}'`
    yield* inputSchema(tool.input_schema, `${at}.input_schema`)
  }
  const names = declared.flatMap(({ name }) => name ?? [])
  if (repeated(names).length > 0) yield 'tools: Tool names must be unique.'
  if (declared.length > 0 && declared.every((tool) => tool.defer_loading)) {
    yield 'All tools have defer_loading set. At least one tool must be non-deferred.'
  }

  const { type, name } = body.tool_choice ?? { type: 'auto' }
  if (!['auto', 'any', 'tool', 'none'].includes(type))
    yield "tool_choice: Input tag should be 'auto', 'any', 'tool' or 'none'"
  if (type === 'tool' && !names.includes(name)) yield `Tool '${name}' not found in provided tools`
  if (type === 'any' && declared.length === 0 && !body.mcp_servers) {
    yield 'tool_choice.any may only be specified while providing tools'
  }
}

function* inputSchema(schema: unknown, at: string): Generator<string> {
  if (!isObject(schema)) {
    return yield `${at}: ${schema === undefined ? 'Field required' : 'Input does not match the expected shape.'}`
  }
  if (schema.type !== 'object') yield `${at}.type: ${schema.type ? "Input should be 'object'" : 'Field required'}`
  if (schema.oneOf || schema.allOf || schema.anyOf) {
    yield `${at}: input_schema does not support oneOf, allOf, or anyOf at the top level`
  }
  if (propertiesOf(schema).some(([name]) => !PROPERTY_NAME.test(name))) {
    yield `${at}.properties: Property keys should match pattern '${PROPERTY_NAME.source}'`
  }
  if ([...nodesOf(schema)].some((node) => findInvalidKeyword(node.schema))) {
    yield `${at}: JSON schema is invalid. It must match JSON Schema draft 2020-12`
  }
}

export function* compiledSchemas(body: Wire): Generator<string> {
  const schemas = new Map<string, unknown>()
  for (const [index, { strict, input_schema: schema }] of objects(body.tools).entries()) {
    if (strict && isObject(schema)) schemas.set(`tools.${index}.custom`, schema)
  }
  if (schemas.size > MAX_STRICT_TOOLS) {
    yield `Too many strict tools (${schemas.size}). The maximum number of strict tools supported is ${MAX_STRICT_TOOLS}.`
  }
  const format = body.output_config?.format ?? body.output_format
  if (format) schemas.set('output_config.format.schema', format.schema)

  for (const [at, root] of schemas) for (const problem of compile(root)) yield `${at}: ${problem}`
  const nodes = [...schemas.values()].flatMap((root) => [...nodesOf(root)].map(({ schema }) => schema))
  const optional = nodes.flatMap(optionalOf).length
  if (optional > MAX_OPTIONAL) {
    yield `Schemas contains too many optional parameters (${optional}), which would make grammar compilation inefficient (limit: ${MAX_OPTIONAL}).`
  }
  // The compiler's own limit is not published. It gives up on one object that uses the whole allowance.
  if (nodes.some((each) => optionalOf(each).length === MAX_OPTIONAL)) yield 'Schema is too complex for compilation.'
  const unions = nodes.flatMap(propertiesOf).filter(([, each]) => each?.anyOf || Array.isArray(each?.type)).length
  if (unions > MAX_UNIONS) {
    yield `Schemas contains too many parameters with union types (${unions} parameters with type arrays or anyOf) (limit: ${MAX_UNIONS} parameters with unions).`
  }
}

function* compile(root: unknown): Generator<string> {
  if (!isObject(root)) return yield 'Field required'
  const cycle = findCycle(root)?.map((reference) => reference.split('/').at(-1))
  if (cycle) yield `Invalid schema: Circular reference detected in schema definitions: ${cycle.join(' -> ')}.`
  for (const { schema } of nodesOf(root)) {
    if (isObject(schema)) yield* compileNode(schema, root)
    else yield "For 'object' type, property 'properties' is not supported"
  }
}

function* compileNode(schema: Wire, root: Wire): Generator<string> {
  const { type, format, minItems, pattern, $ref: reference } = schema
  const about = `For '${type}' type,`
  if (schema.oneOf) yield "Schema type 'oneOf' is not supported"
  else if (!['type', '$ref', 'anyOf', 'allOf', 'enum', 'const'].some((keyword) => keyword in schema)) {
    yield 'Invalid schema: Schema type is missing'
  }
  if (schema.anyOf && (type || schema.properties)) yield "For 'anyOf', 'type' and 'properties' are not supported"
  if (hasType(schema, 'object') && schema.additionalProperties !== false) {
    yield "For 'object' type, 'additionalProperties' must be explicitly set to false"
  }
  for (const keyword of NOT_COMPILED) if (keyword in schema) yield `${about} property '${keyword}' is not supported`
  if (minItems > 1) yield `${about} 'minItems' values other than 0 or 1 are not supported`
  if (format && hasType(schema, 'string') && !FORMATS.includes(format))
    yield `${about} format '${format}' is not supported`
  if (matches(pattern, /\(\?<?[=!]/)) yield 'Unsupported regex feature in pattern field: lookaround'
  if (Array.isArray(schema.enum) && schema.enum.some((value) => Object(value) === value)) {
    yield 'Invalid schema: Enum values must be strings, numbers, booleans or null'
  }
  if (reference !== undefined && resolve(root, reference) === undefined) {
    yield `Invalid schema: Reference to non-existent definition: ${reference}`
  }
}
