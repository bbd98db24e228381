/** What Anthropic's Messages API refuses. */
import { cacheMarks, media, messages, pairing } from './anthropic-content.ts'
import { compiledSchemas, tools } from './anthropic-schemas.ts'
import { isOutside, matches, objects, type Refusals, type Rulebook, type Target, type Wire } from './rule.ts'

const MIN_BUDGET = 1024
const MAX_REQUEST_BYTES = 32 * 2 ** 20

/** `JSON.stringify` escapes a surrogate only when it has lost its other half. */
const LONE_SURROGATE = /(?<!\\)(?:\\\\)*\\ud[89a-f]/

function* envelope(body: Wire): Refusals {
  const json = JSON.stringify(body)
  if (Buffer.byteLength(json) > MAX_REQUEST_BYTES) yield { status: 413, message: 'Request exceeds the maximum size' }
  if (LONE_SURROGATE.test(json)) yield 'The request body is not valid JSON: no low surrogate in string'
  if (!matches(body.model, /^\S+$/)) yield 'model: Field required'
}

function* settings(body: Wire, { facts }: Target): Refusals {
  const { model, max_tokens: cap } = body
  if (!Number.isInteger(cap) || cap < 0) yield 'max_tokens: Field required'
  if (cap > (facts.maxOutputTokens ?? Infinity)) {
    yield `max_tokens: ${cap} > ${facts.maxOutputTokens}, which is the maximum allowed number of output tokens for ${model}`
  }
  for (const name of ['temperature', 'top_p']) if (isOutside(body[name], 0, 1)) yield `${name}: range: 0..1`
  if (body.stop_sequences?.some((each: unknown) => !matches(each, /\S/))) {
    yield 'stop_sequences: each stop sequence must contain non-whitespace'
  }
  if (facts.temperature === false) {
    for (const name of samplingOf(body, 0.99)) yield `\`${name}\` is deprecated for this model.`
  }
  if (facts.prefill === false && objects(body.messages).at(-1)?.role === 'assistant') {
    yield 'This model does not support assistant message prefill. The conversation must end with a user message.'
  }
  if (facts.structuredOutput === false && (body.output_config?.format ?? body.output_format)) {
    yield `'${model}' does not support output format.`
  }
}

/** The sampling settings that are not at their defaults. */
function samplingOf({ temperature, top_p: topP, top_k: topK }: Wire, leastTopP: number): string[] {
  const isSet = { temperature: (temperature ?? 1) !== 1, top_p: (topP ?? 1) < leastTopP, top_k: topK != null }
  return Object.entries(isSet).flatMap(([name, set]) => (set ? name : []))
}

function* thinking(body: Wire, { facts }: Target): Refusals {
  const { type, budget_tokens: budget } = body.thinking ?? {}
  const isKnown = facts.thinking !== undefined
  const takes: Record<string, boolean> = {
    enabled: facts.thinking !== 'never' && facts.thinkingBudget !== false,
    adaptive: facts.thinking !== 'never' && facts.efforts?.length !== 0,
    disabled: facts.thinking !== 'always' && facts.thinkingSwitch !== 'between_tools',
    between_tools: !isKnown || facts.thinkingSwitch === 'between_tools',
  }
  if (body.thinking && takes[type] !== true) yield `"thinking.type.${type}" is not supported for this model.`
  if (type === 'enabled') {
    if (!(budget >= MIN_BUDGET)) {
      yield `thinking.enabled.budget_tokens: Input should be greater than or equal to ${MIN_BUDGET}`
    }
    if (budget >= body.max_tokens) yield '`max_tokens` must be greater than `thinking.budget_tokens`.'
  }
  if (type === 'enabled' || type === 'adaptive') {
    for (const name of samplingOf(body, 0.95)) yield `\`${name}\` may not be changed when thinking is enabled.`
  }

  // A model with no efforts in the table is not judged: one of them takes an effort, though not adaptive thinking.
  const effort = body.output_config?.effort
  const levels: readonly string[] = facts.efforts?.length ? facts.efforts : ['low', 'medium', 'high', 'xhigh', 'max']
  if (effort != null && !levels.includes(effort)) {
    yield `This model does not support effort level '${effort}'. Supported levels: ${levels.toSorted().join(', ')}.`
  }

  if (!['any', 'tool'].includes(body.tool_choice?.type)) return
  if (facts.forcedToolChoice === false) yield 'tool_choice: type "tool" and "any" are not supported for this model.'
  else if (type === 'enabled') yield 'Thinking may not be enabled when tool_choice forces tool use.'
}

export const anthropicRules: Rulebook = {
  owner: 'anthropic',
  rules: [envelope, settings, thinking, messages, pairing, media, cacheMarks, tools, compiledSchemas],
}
