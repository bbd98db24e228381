/** What OpenAI's Responses API refuses. */
import { formOf, isAnswer, isClientCall } from '../../wire/responses-calls.ts'
import {
  attachment,
  functions,
  identifier,
  invalid,
  isAtOpenAI,
  missing,
  NAME,
  outputFormat,
  settings,
} from './openai.ts'
import { isOutside, matches, objects, repeated, type Refusals, type Rulebook, type Target, type Wire } from './rule.ts'

const ROLES = ['assistant', 'system', 'developer', 'user']
const OUTPUT_PARTS = ['output_text', 'refusal']
const INPUT_PARTS = ['input_text', 'input_image', 'input_file', 'input_audio']
const ID_PREFIXES = new Map([
  ['message', 'msg'],
  ['reasoning', 'rs'],
  ['function_call', 'fc'],
])
const MAX_ID_LENGTH = 64
const MIN_OUTPUT_TOKENS = 16

/** Sound or video, which is not read as a file. */
const RECORDING = /^data:(audio|video)\/|\.(mp3|wav|aac|flac|ogg|m4a|mp4|mov|webm)$/i

/** Fields of Chat Completions that have another name here, or none. */
const CHAT_FIELDS = [
  'messages',
  'max_tokens',
  'max_completion_tokens',
  'response_format',
  'reasoning_effort',
  'stop',
  'seed',
]

/** Whether the service holds earlier items that the request does not show. */
function isContinued(body: Wire): boolean {
  return Boolean(body.previous_response_id ?? body.conversation)
}

function* responseSettings(body: Wire, target: Target): Refusals {
  yield* settings(body, body.reasoning?.effort, 'reasoning.effort', target)
  yield* outputFormat(
    body.text?.format,
    'text.format',
    isContinued(body) ? 'json' : [body.input, body.instructions],
    target,
  )
  for (const param of CHAT_FIELDS) {
    if (body[param] != null) yield { message: `Unknown parameter: '${param}'.`, code: 'unknown_parameter', param }
  }
  if (isOutside(body.max_output_tokens, MIN_OUTPUT_TOKENS)) {
    const why = `integer below minimum value. Expected a value >= ${MIN_OUTPUT_TOKENS}, but got ${body.max_output_tokens} instead`
    yield invalid('max_output_tokens', why, 'integer_below_min_value')
  }
}

function* items(body: Wire, target: Target): Refusals {
  const all = objects(body.input)
  if (typeof body.input !== 'string' && all.length === 0 && !isContinued(body) && !body.prompt) yield missing('input')
  for (const [index, item] of all.entries()) {
    const { id, role, type = role || !id ? 'message' : 'item_reference' } = item
    const at = `input[${index}]`
    const prefix = ID_PREFIXES.get(type)
    if (id != null && prefix && isAtOpenAI(target) && !String(id).startsWith(prefix)) {
      yield invalid(`${at}.id`, `'${id}'. Expected an ID that begins with '${prefix}'`)
    }
    if (type === 'message') {
      if (!ROLES.includes(role)) yield invalid(`${at}.role`, `Supported values are: '${ROLES.join("', '")}'`)
      yield* parts(item.content, role === 'assistant' ? OUTPUT_PARTS : INPUT_PARTS, `${at}.content`, target)
    } else if (type === 'function_call') {
      yield* identifier(item.call_id, `${at}.call_id`, MAX_ID_LENGTH)
      yield* identifier(item.name, `${at}.name`, Infinity, NAME)
      if (typeof item.arguments !== 'string') yield missing(`${at}.arguments`)
    } else if (type === 'function_call_output') yield* parts(item.output, INPUT_PARTS, `${at}.output`, target)
    else if (type === 'reasoning') yield* reasoning(item, all[index + 1], at, body)
  }
  for (const id of repeated(all.flatMap((item) => item.id ?? []))) {
    yield {
      message: `Duplicate item found with id ${id}. Remove duplicate items from your input and try again.`,
      param: 'input',
    }
  }
}

function* parts(content: unknown, types: string[], param: string, target: Target): Refusals {
  if (typeof content !== 'string' && !Array.isArray(content)) yield missing(param)
  for (const [place, part] of objects(content).entries()) {
    const at = `${param}[${place}]`
    if (!types.includes(part.type)) yield invalid(at, `'${part.type}'. Supported values are: '${types.join("', '")}'`)
    else if (part.type.endsWith('_text') && typeof part.text !== 'string') yield missing(`${at}.text`)
    else if (part.type === 'input_image') {
      yield* attachment('image', part.file_id ? undefined : (part.image_url ?? ''), `${at}.image_url`, target)
    } else if (part.type === 'input_file') {
      const url = part.file_data ?? part.file_url ?? ''
      yield* attachment('document', part.file_id ? undefined : url, at, target)
      if (matches(url, RECORDING) && isAtOpenAI(target)) {
        yield { message: 'The file type you uploaded is not supported.', code: 'unsupported_file', param: 'input' }
      }
    }
  }
}

function* reasoning(item: Wire, next: Wire | undefined, at: string, body: Wire): Refusals {
  if (!Array.isArray(item.summary)) yield missing(`${at}.summary`)
  if (!next || (next.role ?? 'assistant') !== 'assistant' || next.type === 'function_call_output') {
    const message = `Item '${item.id}' of type 'reasoning' was provided without its required following item.`
    yield { message, param: 'input' }
  }
  if (body.store === false && item.id && !item.encrypted_content) {
    const message = `Item with id '${item.id}' not found. Items are not persisted when \`store\` is set to false. Try again with \`store\` set to true, or remove this item from your input.`
    yield { message, status: 404, param: 'input' }
  }
}

function* pairing(body: Wire): Refusals {
  const made = new Map<unknown, string>()
  const open = new Map<unknown, string>()
  const all = objects(body.input)
  const isWhole = !isContinued(body) && !all.some(({ type }) => type === 'item_reference')
  for (const item of all) {
    const { type, call_id: id } = item
    if (isClientCall(item)) {
      made.set(id, formOf(item.type).answer)
      open.set(id, type)
    } else if (isAnswer(item) && made.get(id) === type) open.delete(id)
    else if (isWhole && isAnswer(item) && (made.has(id) || type === 'function_call_output')) {
      yield { message: `No tool call found for ${type.replaceAll('_', ' ')} with call_id ${id}.`, param: 'input' }
    }
  }
  for (const [id, type] of open) {
    yield { message: `No tool output found for ${type.replaceAll('_', ' ')} ${String(id)}.`, param: 'input' }
  }
}

function* tools(body: Wire, target: Target): Refusals {
  const all = objects(body.tools)
  const declared = all.flatMap((tool, index): [string, Wire][] =>
    tool.type === 'function' ? [[`tools[${index}]`, tool]] : [],
  )
  for (const [index, { type }] of all.entries()) if (!type) yield missing(`tools[${index}].type`)
  yield* functions(declared, target)
  if (all.some((tool) => tool.defer_loading) && !all.some(({ type }) => type === 'tool_search')) {
    yield invalid('tools.defer_loading', 'Deferred tools require tools.tool_search')
  }

  // Tools can also come in namespaces, and as items of the input.
  if ([...all, ...objects(body.input)].some((each) => each.tools)) return
  const choice = body.tool_choice
  if (choice === 'required' && all.length === 0) {
    yield { message: "Tool choice 'required' must be specified with 'tools' parameter.", param: 'tool_choice' }
  }
  if (choice?.type === 'function' && !declared.some(([, { name }]) => name === choice.name)) {
    yield { message: `Tool choice '${choice.name}' not found in 'tools' parameter.`, param: 'tool_choice' }
  }
}

export const responsesRules: Rulebook = { owner: 'openai', rules: [responseSettings, items, pairing, tools] }
