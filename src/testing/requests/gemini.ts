/** What Google's Gemini API and Vertex AI refuse. */
import { nodesOf } from './schema-nodes.ts'
import { isObject, isOutside, matches, objects, repeated } from './rule.ts'
import type { Refusals, Rule, Rulebook, Target, Wire } from './rule.ts'

/** `model` is in the URL, and a request may repeat it. */
const FIELDS = [
  ['model', 'contents', 'systemInstruction', 'tools', 'toolConfig', 'generationConfig', 'safetySettings'],
  ['cachedContent', 'labels', 'serviceTier', 'store', 'modelArmorConfig', 'continuationToken'],
].flat()
const DATA = [
  ['text', 'inlineData', 'fileData', 'functionCall', 'functionResponse'],
  ['executableCode', 'codeExecutionResult', 'toolCall', 'toolResponse'],
].flat()
/** Their keys are the caller's own. */
const FREE = /^(args|response|labels|parameters(JsonSchema)?|response(Json)?Schema)$/
/** JSON Schema's keywords that the older `parameters` and `responseSchema` lack. */
const NOT_OPENAPI = ['$schema', '$ref', '$defs', 'const', 'exclusiveMinimum', 'exclusiveMaximum', 'patternProperties']
const FUNCTION_NAME = /^[a-zA-Z_][\w.:-]{0,127}$/
const RANGES = { temperature: [0, 2], topP: [0, 1], presencePenalty: [-2, 2], frequencyPenalty: [-2, 2] }
const MAX_STOP_SEQUENCES = 5
const MAX_FUNCTIONS = 512

/** The service reads a field's name in snake case too. */
export function inCamelCase(value: unknown): any {
  if (Array.isArray(value)) return value.map(inCamelCase)
  if (!isObject(value)) return value
  const entries = Object.entries(value).map(([given, item]) => {
    const key = given.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase())
    return [key, FREE.test(key) ? item : inCamelCase(item)]
  })
  return Object.fromEntries(entries)
}

const unknownName = (name: string, at = ''): string =>
  `Invalid JSON payload received. Unknown name "${name}"${at && ` at '${at}'`}: Cannot find field.`
const partsWith = (content: Wire | undefined, key: string): Wire[] =>
  objects(content?.parts).filter((part) => part[key])
const functionsOf = (body: Wire): Wire[] => objects(body.tools).flatMap((tool) => objects(tool.functionDeclarations))

function* settings(body: Wire, { facts, provider }: Target): Refusals {
  for (const name of Object.keys(body)) if (!FIELDS.includes(name)) yield unknownName(name)
  const config: Wire = body.generationConfig ?? {}
  for (const [name, [min, max]] of Object.entries(RANGES)) {
    if (isOutside(config[name], min!, max))
      yield `* GenerateContentRequest.generation_config.${name}: must be in the range [${min}, ${max}].`
  }
  if (isOutside(config.maxOutputTokens, 1))
    yield '* GenerateContentRequest.generation_config.max_output_tokens: max_output_tokens must be positive.'
  if (config.stopSequences?.length > MAX_STOP_SEQUENCES) {
    yield `* GenerateContentRequest.generation_config.stop_sequences: the number of stop_sequences must not exceed ${MAX_STOP_SEQUENCES}.`
  }
  if ((config.responseSchema ?? config.responseJsonSchema) && !matches(config.responseMimeType, /json|enum/)) {
    yield 'Response_schema with a response mime type that is not application/json is unsupported.'
  }
  yield* openApiSchema(config.responseSchema, 'generation_config.response_schema')
  if (
    config.responseMimeType === 'application/json' &&
    facts.outputSchemaExcludesTools &&
    functionsOf(body).length > 0
  ) {
    yield "Function calling with a response mime type: 'application/json' is unsupported"
  }
  if (provider.name === 'vertex' && body.serviceTier) yield unknownName('serviceTier')

  const { thinkingBudget: budget, thinkingLevel: level } = config.thinkingConfig ?? {}
  if (budget != null && level != null) yield 'You can only set only one of thinking budget and thinking level.'
  if (budget === 0 && facts.thinking === 'always' && facts.efforts?.length === 0) {
    yield 'Budget 0 is invalid. This model only works in thinking mode.'
  }
  if (level != null && facts.efforts && !facts.efforts.some((effort) => effort === String(level).toLowerCase())) {
    yield `Thinking level ${String(level).toUpperCase()} is not supported for this model.`
  }
}

function* openApiSchema(root: unknown, at: string): Refusals {
  for (const { schema } of isObject(root) ? nodesOf(root) : []) {
    for (const keyword of NOT_OPENAPI) if (keyword in schema) yield unknownName(keyword, at)
    if (Array.isArray(schema.type))
      yield `Invalid JSON payload received. Unknown name "type" at '${at}': Proto field is not repeating, cannot start list.`
    if (matches(schema.type, /^array$/i) && !schema.items) yield `* GenerateContentRequest.${at}.items: missing field.`
  }
}

function* contents(body: Wire): Refusals {
  const all = objects(body.contents)
  if (all.length === 0) yield '* GenerateContentRequest.contents: contents is not specified'
  for (const [index, { role = 'user', parts }] of all.entries()) {
    const at = `* GenerateContentRequest.contents[${index}].parts`
    if (!['user', 'model', 'function'].includes(role)) yield 'Please use a valid role: user, model.'
    if (objects(parts).length === 0) yield `${at}: contents.parts must not be empty.`
    for (const [place, part] of objects(parts).entries()) yield* partProblems(part, `${at}[${place}]`)
  }
}

function* partProblems(part: Wire, at: string): Refusals {
  const { inlineData, functionCall, functionResponse } = part
  const kinds = DATA.filter((key) => part[key] != null)
  if (kinds.length > 1 || (kinds.length === 0 && !part.thoughtSignature)) {
    yield `${at}.data: required oneof field 'data' must have one initialized field`
  }
  if (inlineData && !inlineData.mimeType)
    yield 'Unable to submit request because it must have a mimeType parameter in inlineData.'
  if (inlineData && !matches(inlineData.data, /^[\w+/-]+={0,2}$/))
    yield `${at}.inline_data.data: Base64 decoding failed`
  if (functionCall && !functionCall.name) yield `${at}.function_call.name: Name cannot be empty.`
  if (functionResponse && !functionResponse.name) yield `${at}.function_response.name: Name cannot be empty.`
  for (const struct of [functionCall?.args, functionResponse?.response]) {
    if (struct != null && !isObject(struct)) yield `${at}: Invalid value (type.googleapis.com/google.protobuf.Struct)`
  }
}

function* pairing(body: Wire, { facts }: Target): Refusals {
  const all = objects(body.contents)
  const turnStart = all.findLastIndex(
    (each) => each.role !== 'model' && partsWith(each, 'functionResponse').length === 0,
  )
  for (const [index, content] of all.entries()) {
    const calls = partsWith(content, 'functionCall')
    if (partsWith(content, 'functionResponse').length > 0 && partsWith(all[index - 1], 'functionCall').length === 0) {
      yield 'Please ensure that function response turn comes immediately after a function call turn.'
    }
    if (calls.length === 0) continue
    if (index === 0)
      yield 'Please ensure that function call turn comes immediately after a user turn or after a function response turn.'
    if (partsWith(all[index + 1], 'functionResponse').length !== calls.length) {
      yield 'Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.'
    }
    if (facts.signedCalls && index > turnStart && !calls[0]!.thoughtSignature) {
      yield `Function call is missing a thought_signature in functionCall parts. Additional data, function call \`default_api:${calls[0]!.functionCall.name}\` , position ${index + 1}.`
    }
  }
}

function* tools(body: Wire, { facts, provider }: Target): Refusals {
  const functions = functionsOf(body)
  for (const [index, { name, parameters, parametersJsonSchema }] of functions.entries()) {
    const at = `tools[0].function_declarations[${index}]`
    if (!matches(name, FUNCTION_NAME))
      yield `* GenerateContentRequest.${at}.name: Invalid function name. Must start with a letter or an underscore.`
    if (parameters && parametersJsonSchema)
      yield `* GenerateContentRequest.${at}: parameters_json_schema must not be set when parameters is set.`
    yield* openApiSchema(parameters, `${at}.parameters`)
  }
  for (const name of repeated(functions.map((each) => each.name))) yield `Duplicate function declaration found: ${name}`
  if (functions.length > MAX_FUNCTIONS) yield `At most ${MAX_FUNCTIONS} function declarations can be specified.`

  const { functionCallingConfig: calling, includeServerSideToolInvocations: showsHosted } = body.toolConfig ?? {}
  if (calling?.mode === 'ANY' && functions.length === 0)
    yield 'Function calling config is set without function_declarations.'
  if (calling?.allowedFunctionNames?.some((name: unknown) => !functions.some((each) => each.name === name))) {
    yield 'allowed_function_names should be a subset of the provided function_declarations names.'
  }
  if (showsHosted && provider.name === 'vertex') yield unknownName('includeServerSideToolInvocations', 'tool_config')
  const hasHosted = objects(body.tools).some((tool) => Object.keys(tool).some((key) => key !== 'functionDeclarations'))
  if (!hasHosted || functions.length === 0) return
  if (facts.hostedExcludesTools) yield 'Built-in tools and Function Calling cannot be combined in the same request.'
  else if (!showsHosted && provider.name !== 'vertex') {
    yield 'Please enable tool_config.include_server_side_tool_invocations to use Built-in tools with Function calling.'
  }
}

export const geminiRules: Rulebook = {
  owner: 'gemini',
  rules: [settings, contents, pairing, tools].map(
    (rule: Rule): Rule =>
      (body, target) =>
        rule(inCamelCase(body), target),
  ),
}
