/** What Chat Completions refuses, at OpenAI and at the providers that copy it. */
import { attachment, functions, identifier, invalid, isAtOpenAI, isReasoning, missing } from './openai.ts'
import { NAME, outputFormat, settings, unsupported } from './openai.ts'
import { isBase64, isObject, isOutside, matches, objects, repeated } from './rule.ts'
import type { Refusals, Rulebook, Target, Wire } from './rule.ts'

const ROLES = ['system', 'developer', 'user', 'assistant', 'tool', 'function']
const FUNCTION_FIELDS = ['name', 'description', 'parameters', 'strict']
const MAX_ID_LENGTH = 40
const MAX_TOOLS = 128
const MAX_STOPS = 4

const emptyArray = (param: string): ReturnType<typeof invalid> =>
  invalid(param, 'empty array. Expected an array with minimum length 1', 'empty_array')

/** DeepSeek and Qwen have switches of their own. */
function isThinking(body: Wire, target: Target): boolean {
  if (body.thinking) return body.thinking.type !== 'disabled'
  return body.enable_thinking ?? isReasoning(body.reasoning_effort, target)
}

function* chatSettings(body: Wire, target: Target): Refusals {
  const { temperature: takesTemperature, maxOutputTokens = Infinity } = target.facts
  yield* settings(body, body.reasoning_effort, 'reasoning_effort', target)
  const { type, json_schema: format } = body.response_format ?? {}
  yield* outputFormat({ ...format, type }, 'response_format', body.messages ?? '', target)
  if (body.stream_options && !body.stream)
    yield "The 'stream_options' parameter is only allowed when 'stream' is enabled."
  if (body.grammar && (body.json_schema ?? format)) yield 'Cannot use both json_schema and grammar'
  if (!isAtOpenAI(target)) return
  const cap = body.max_completion_tokens ?? body.max_tokens
  if (isOutside(cap, 1)) yield invalid('max_tokens', 'integer below minimum value. Expected a value >= 1')
  if (cap > maxOutputTokens) {
    yield `max_tokens is too large: ${cap}. This model supports at most ${maxOutputTokens} completion tokens, whereas you provided ${cap}.`
  }
  // The reasoning models, which are those with a rule about temperature, know only the newer name.
  if (body.max_tokens != null && (takesTemperature ?? true) !== true) {
    yield unsupported('max_tokens', " Use 'max_completion_tokens' instead.")
  }
  if ([body.stop].flat().length > MAX_STOPS) yield invalid('stop', `array too long. Expected at most ${MAX_STOPS}`)
}

function* messages(body: Wire, target: Target): Refusals {
  if (!Array.isArray(body.messages)) return yield missing('messages')
  if (body.messages.length === 0) yield emptyArray('messages')
  for (const [index, message] of objects(body.messages).entries()) {
    const { role, content, tool_calls: calls } = message
    const at = `messages[${index}]`
    if (!ROLES.includes(role)) yield invalid(`${at}.role`, `Supported values are: '${ROLES.join("', '")}'`)
    const needsNoContent = calls || message.function_call || message.refusal || message.audio || role === 'function'
    if (typeof content !== 'string' && !Array.isArray(content) && !(content == null && needsNoContent)) {
      yield invalid(`${at}.content`, `expected a string, got ${content == null ? 'null' : typeof content}`)
    }
    if (Array.isArray(content) && content.length === 0 && !calls) yield emptyArray(`${at}.content`)
    if (calls?.length === 0) yield emptyArray(`${at}.tool_calls`)
    for (const [place, each] of objects(content).entries()) yield* part(each, role, `${at}.content[${place}]`, target)
    for (const [place, each] of objects(calls).entries()) yield* call(each, `${at}.tool_calls[${place}]`, target)
  }
}

function* part(given: Wire, role: string, at: string, target: Target): Refusals {
  const { type } = given
  if (type === 'text') return typeof given.text === 'string' ? undefined : yield missing(`${at}.text`)
  if (!['image_url', 'video_url', 'input_audio', 'file'].includes(type)) {
    // Other providers have parts of their own.
    if (type !== 'refusal' && (isAtOpenAI(target) || !type))
      yield invalid(`${at}.type`, `'${type}' is no type of content`)
    return
  }
  if (role !== 'user') yield invalid(at, `Attachments are only allowed for messages with role 'user', not '${role}'`)
  const fields = given[type]
  if (!isObject(fields)) return yield invalid(`${at}.${type}`, 'expected an object', 'invalid_type')
  if (type === 'input_audio') {
    yield* attachment('audio', undefined, at, target)
    if (!isBase64(fields.data)) yield invalid(`${at}.input_audio.data`, 'Expected base64-encoded audio')
    if (isAtOpenAI(target) && !['wav', 'mp3'].includes(fields.format)) {
      yield invalid(`${at}.input_audio.format`, "Supported values are: 'wav' and 'mp3'")
    }
  } else if (type === 'file') {
    yield* attachment('document', fields.file_data ?? undefined, `${at}.file.file_data`, target)
    if (isAtOpenAI(target) && !fields.file_id && !matches(fields.file_data, /^data:application\/pdf;/)) {
      yield invalid(`${at}.file.file_data`, 'Expected a base64-encoded data URL with an application/pdf MIME type')
    }
  } else yield* attachment(type === 'image_url' ? 'image' : 'video', fields.url ?? '', `${at}.${type}.url`, target)
}

function* call({ id, type, function: called }: Wire, at: string, target: Target): Refusals {
  const isOpenAI = isAtOpenAI(target)
  yield* identifier(id, `${at}.id`, isOpenAI ? MAX_ID_LENGTH : Infinity, target.provider.callIds)
  if (type === 'custom') return
  if (isOpenAI && type !== 'function') yield missing(`${at}.type`)
  yield* identifier(called?.name, `${at}.function.name`, Infinity, isOpenAI ? NAME : undefined)
  if (typeof called?.arguments !== 'string')
    yield invalid(`${at}.function.arguments`, 'expected a string', 'invalid_type')
}

function* pairing(body: Wire): Refusals {
  let open = new Set<unknown>()
  for (const { role, tool_calls: calls, tool_call_id: id } of [...objects(body.messages), {} as Wire]) {
    if (role === 'tool') {
      if (!open.delete(id)) {
        yield `Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'. The tool_call_id ${id} is not.`
      }
      continue
    }
    if (open.size > 0) {
      yield `An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: ${[...open].join(', ')}`
    }
    const ids = objects(calls).map((each) => each.id)
    for (const twice of repeated(ids)) yield `Invalid parameter: Duplicate value for 'tool_call_id' of '${twice}'.`
    open = new Set(ids)
  }
}

/** What single providers demand of the history. */
function* habits(body: Wire, target: Target): Refusals {
  const history = objects(body.messages)
  if (
    target.provider.name === 'mistral' &&
    history.some(({ role }, at) => role === 'user' && history[at - 1]?.role === 'tool')
  ) {
    yield "Unexpected role 'user' after role 'tool'"
  }
  if (target.provider.name === 'deepseek' && isThinking(body, target)) {
    const turn = history.slice(history.findLastIndex(({ role }) => role === 'user') + 1)
    if (turn.some((each) => each.tool_calls && each.reasoning_content == null)) {
      yield 'The `reasoning_content` in the thinking mode must be passed back to the API.'
    }
  }
}

function* tools(body: Wire, target: Target): Refusals {
  const { model, tool_choice: choice } = body
  const { facts } = target
  const all = objects(body.tools)
  if (body.tools != null && all.length === 0) yield emptyArray('tools')
  if (all.length > MAX_TOOLS && isAtOpenAI(target)) {
    yield invalid(
      'tools',
      `array too long. Expected an array with maximum length ${MAX_TOOLS}`,
      'array_above_max_length',
    )
  }
  const declared: [string, Wire][] = []
  for (const [index, { type, function: fields }] of all.entries()) {
    const at = `tools[${index}]`
    if (type === 'function' && isObject(fields)) declared.push([`${at}.function`, fields])
    else if (type === 'function') yield missing(`${at}.function`)
    else if (type !== 'custom') yield invalid(`${at}.type`, "Supported values are: 'function' and 'custom'")
    const extra = Object.keys(fields ?? {}).find((field) => !FUNCTION_FIELDS.includes(field))
    if (extra && !isAtOpenAI(target)) yield `Extra inputs are not permitted, field: '${at}.function.${extra}'`
  }
  yield* functions(declared, target)

  for (const name of isAtOpenAI(target) ? ['tool_choice', 'parallel_tool_calls'] : ['tool_choice']) {
    if (body[name] != null && all.length === 0)
      yield invalid(name, `'${name}' is only allowed when 'tools' are specified`)
  }
  if (choice?.type === 'function' && !declared.some(([, { name }]) => name === choice.function?.name)) {
    yield invalid('tool_choice', `no function named '${choice.function?.name}' was specified in the 'tools' parameter`)
  }
  if (choice === 'required' || choice?.type === 'function') {
    if (facts.forcedToolChoice === false) yield 'This model does not support this tool_choice'
    if (facts.forcedToolChoice === 'without_thinking' && isThinking(body, target)) {
      yield 'Thinking mode does not support this tool_choice'
    }
  }
  if (declared.length === 0) return
  if (facts.protocol === 'responses' && isAtOpenAI(target) && isThinking(body, target)) {
    const message = `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.`
    yield { message, param: 'reasoning_effort' }
  }
  // A local server takes both, and its grammar then keeps the model from calling.
  if (facts.outputSchemaExcludesTools && !facts.local && (body.response_format?.type ?? 'text') !== 'text') {
    yield { message: 'json mode cannot be combined with tool/function calling', param: 'response_format' }
  }
}

export const chatRules: Rulebook = { owner: 'openai', rules: [chatSettings, messages, pairing, habits, tools] }
