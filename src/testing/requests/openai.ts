/** The rules that OpenAI's two APIs share. Those that other providers do not copy apply at OpenAI alone. */
import type { MediaBlock } from '../../frames/messages.ts'
import { schemaProblems } from './openai-schemas.ts'
import { isBase64, isOutside, matches, repeated, type Refusal, type Refusals, type Target, type Wire } from './rule.ts'

export const NAME = /^[a-zA-Z0-9_-]+$/
const MAX_NAME_LENGTH = 64
const LEVELS = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']
const RANGES: Record<string, [min: number, max: number]> = {
  temperature: [0, 2],
  top_p: [0, 1],
  presence_penalty: [-2, 2],
  frequency_penalty: [-2, 2],
}

export function isAtOpenAI({ provider }: Target): boolean {
  return provider.name === 'openai'
}

export function missing(param: string): Refusal {
  return { message: `Missing required parameter: '${param}'.`, code: 'missing_required_parameter', param }
}

export function invalid(param: string, why: string, code = 'invalid_value'): Refusal {
  return { message: `Invalid '${param}': ${why}.`, code, param }
}

export function unsupported(param: string, advice = ''): Refusal {
  const message = `Unsupported parameter: '${param}' is not supported with this model.${advice}`
  return { message, code: 'unsupported_parameter', param }
}

/** A name or an id. */
export function* identifier(value: unknown, param: string, maxLength: number, pattern = /./): Refusals {
  if (typeof value !== 'string') yield missing(param)
  else if (value === '') yield invalid(param, 'empty string. Expected a string with minimum length 1', 'empty_string')
  else if (!pattern.test(value)) {
    yield invalid(
      param,
      `string does not match pattern. Expected a string that matches the pattern '${pattern.source}'`,
    )
  } else if (value.length > maxLength) {
    const why = `string too long. Expected a string with maximum length ${maxLength}, but got a string with length ${value.length} instead`
    yield invalid(param, why, 'string_above_max_length')
  }
}

export function isReasoning(effort: unknown, { facts }: Target): boolean {
  return effort == null ? facts.thinking === 'default' || facts.thinking === 'always' : effort !== 'none'
}

/** `param` is where the protocol has the effort. */
export function* settings(body: Wire, effort: string | undefined, param: string, target: Target): Refusals {
  const { facts } = target
  if (!matches(body.model, /^\S+$/)) yield body.model ? 'invalid model ID' : 'you must provide a model parameter'
  for (const [name, [min, max]] of Object.entries(RANGES)) {
    if (isOutside(body[name], min, max)) {
      yield invalid(name, `Expected a value from ${min} to ${max}, but got ${JSON.stringify(body[name])} instead`)
    }
  }
  if (body.prompt_cache_key && isAtOpenAI(target)) yield* identifier(body.prompt_cache_key, 'prompt_cache_key', 64)
  if (effort != null && (isAtOpenAI(target) || LEVELS.includes(effort))) {
    const levels = [...(facts.thinking === 'always' ? [] : ['none']), ...(facts.efforts ?? LEVELS.slice(1))]
    if (facts.thinking === 'never') yield unsupported(param)
    else if (!levels.includes(effort)) {
      const message = `Unsupported value: '${param}' does not support '${effort}' with this model. Supported values are: '${levels.join("', '")}'.`
      yield { message, code: 'unsupported_value', param }
    }
  }
  const isSamplingFixed =
    facts.temperature === false || (facts.temperature === 'without_thinking' && isReasoning(effort, target))
  if (!isSamplingFixed || !isAtOpenAI(target)) return
  for (const name of ['temperature', 'top_p']) if ((body[name] ?? 1) !== 1) yield unsupported(name)
  for (const name of ['stop', 'logprobs', 'top_logprobs', 'presence_penalty', 'frequency_penalty']) {
    if (body[name]) yield unsupported(name)
  }
}

/** Each function with its place in the request. */
export function* functions(declared: [param: string, fields: Wire][], target: Target): Refusals {
  for (const [param, { name, parameters, strict }] of declared) {
    yield* identifier(name, `${param}.name`, MAX_NAME_LENGTH, NAME)
    if (parameters == null || !isAtOpenAI(target)) continue
    for (const problem of schemaProblems(parameters, strict === true)) {
      const message = `Invalid schema for function '${name}': ${problem}`
      yield { message, code: 'invalid_function_parameters', param: `${param}.parameters` }
    }
  }
  for (const name of repeated(declared.map(([, fields]) => fields.name))) {
    yield invalid('tools', `function names must be unique, and '${name}' is not`)
  }
}

/** `format` is flat, as Responses has it. `prompt` is all that the model is told. */
export function* outputFormat(format: Wire | undefined, param: string, prompt: unknown, target: Target): Refusals {
  const { type, name, schema, strict } = format ?? {}
  if (type === 'json_object' && isAtOpenAI(target) && !/json/i.test(JSON.stringify(prompt))) {
    yield `The messages must contain the word 'json' in some form, to use '${param}' of type 'json_object'.`
  }
  if (type !== 'json_schema') return
  if (target.facts.structuredOutput === false) {
    yield `Invalid parameter: '${param}' of type 'json_schema' is not supported with this model.`
  }
  yield* identifier(name, `${param}.name`, MAX_NAME_LENGTH, NAME)
  if (schema == null) yield missing(`${param}.schema`)
  else if (strict === true && isAtOpenAI(target)) {
    for (const problem of schemaProblems(schema, true)) {
      yield { message: `Invalid schema for response_format '${name}': ${problem}`, code: 'invalid_json_schema', param }
    }
  }
}

/** One attachment. `url` is absent for a file that was uploaded before. */
export function* attachment(kind: MediaBlock['type'], url: unknown, param: string, target: Target): Refusals {
  const { facts, provider } = target
  const isRead = facts.modalities?.includes(kind) ?? (provider.media ? kind in provider.media : kind !== 'video')
  if (!isRead) return yield { message: `This model does not support ${kind} input.`, code: 'invalid_value', param }
  if (url === undefined || matches(url, /^https?:/)) return
  const [head, type = ''] = (typeof url === 'string' && /^data:([^;,]*)(?:;[^,]*)?;base64,/.exec(url)) || []
  if (!head || !isBase64((url as string).slice(head.length))) {
    yield invalid(param, 'Expected a URL, or a base64-encoded data URL with a MIME type')
  } else if (kind === 'image' && isAtOpenAI(target) && !/^image\/(png|jpe?g|gif|webp)$/.test(type)) {
    const message =
      "You uploaded an unsupported image. Please make sure your image has of one the following formats: ['png', 'jpeg', 'gif', 'webp']."
    yield { message, code: 'invalid_image_format', param }
  }
}
