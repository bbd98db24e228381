import type { ModelFacts } from '../../../core/model-info.ts'
import type { AssistantMessage, Message } from '../../../frames/messages.ts'
import { DEFAULT_MAX_TOKENS, systemBlocks, type Params, type ToolSpec } from '../../../frames/params.ts'
import { toCallItem, type CallType } from '../../../wire/responses-calls.ts'
import { wordsOf } from '../../attachments.ts'
import { argumentsOf } from '../../digits.ts'
import { failure } from '../../errors.ts'
import type { Fields, WireRequest } from '../../provider.ts'
import { openaiEffort } from '../../reasoning.ts'
import { opaqueOf } from '../../reply.ts'
import { breakpoint, toFunction, toJsonFormat, toSharedSettings, wantsLogprobs } from '../shared.ts'
import { toOutput, toParts } from './outputs.ts'

const MIN_OUTPUT_TOKENS = 16

/** What a hosted tool's item holds only when it is asked for. */
const INCLUDED = new Map<unknown, string>([
  ['web_search', 'web_search_call.action.sources'],
  ['code_interpreter', 'code_interpreter_call.outputs'],
  ['file_search', 'file_search_call.results'],
])

export function toResponsesBody(
  { earlier, messages, params }: WireRequest,
  { model, ...facts }: ModelFacts & { model: string },
): Fields {
  const { tools, maxTokens = DEFAULT_MAX_TOKENS, reasoning, outputSchema } = params
  if (params.stopSequences?.length) throw failure('invalid_request', 'The Responses API takes no stop sequences')
  const effort = reasoning === undefined ? undefined : openaiEffort(reasoning, facts)
  const mark = params.cacheBreakpoints ? breakpoint : undefined
  const system = systemBlocks(params.system)
  const include = [
    // A model that never reasons refuses to be asked for its reasoning.
    facts.thinking !== 'never' && 'reasoning.encrypted_content',
    wantsLogprobs(params) && 'message.output_text.logprobs',
    ...(tools ?? []).map(({ native }) => INCLUDED.get(native?.responses?.type)),
  ].filter(Boolean)
  // `instructions` has no place for a breakpoint.
  const input: object[] = mark && system.length > 0 ? [{ role: 'developer', content: toParts(system, mark) }] : []
  input.push(...(earlier?.items ?? []))
  let latest: Fields[] = []
  for (const message of messages) input.push(...(latest = toInput(message, latest)))

  /** A result takes its form from its call, which is in the items `before` it. */
  function toInput(message: Message, before: Fields[]): Fields[] {
    if (message.role === 'user') return [{ role: 'user', content: toParts(message.content, mark) }]
    if (message.role === 'assistant') return toItems(message)
    const calls = new Map(before.map((item) => [item.call_id, item]))
    return message.content.map((result) => toOutput(result, calls.get(result.id), mark))
  }

  return {
    model,
    stream: true,
    store: false,
    include: include.length > 0 ? include : undefined,
    instructions: (!mark && system.map(wordsOf).join('\n\n')) || undefined,
    max_output_tokens: Math.max(maxTokens, MIN_OUTPUT_TOKENS),
    ...toSharedSettings(params),
    tools: tools && toTools(tools),
    tool_choice: toToolChoice(params),
    reasoning: effort && { effort },
    text: outputSchema && { format: { type: 'json_schema', ...toJsonFormat(outputSchema, facts) } },
    input,
  }
}

function toTools(tools: ToolSpec[]): Fields[] {
  const wire = tools.map((tool): Fields => {
    const { name, description, strict = false, deferLoading } = tool
    const native = tool.native?.responses
    if (native) return native.type === 'custom' ? { description, ...native, name } : native
    return { type: 'function', ...toFunction(tool), strict, defer_loading: deferLoading || undefined }
  })
  const needsSearch = tools.some(({ deferLoading }) => deferLoading) && !wire.some(({ type }) => type === 'tool_search')
  return needsSearch ? [...wire, { type: 'tool_search' }] : wire
}

function toToolChoice({ tools, toolChoice }: Params): unknown {
  if (typeof toolChoice !== 'object') return toolChoice
  const { type = 'function', server_label } =
    tools?.find(({ name }) => name === toolChoice.name)?.native?.responses ?? {}
  return type === 'function' || type === 'custom' ? { type, ...toolChoice } : { type, server_label }
}

function toItems({ content: blocks, files }: AssistantMessage): Fields[] {
  const items: Fields[] = []
  /** Where the message's own text and calls begin. */
  let answerAt: number | undefined
  blocks.forEach((block, at) => {
    if (block.type === 'reasoning') {
      const { item, late, file } = opaqueOf(block)
      const whole = item && file !== undefined ? { ...item, result: files?.[file]?.data ?? null } : item
      if (whole) items.splice(late && answerAt !== undefined ? answerAt++ : items.length, 0, whole)
      return
    }
    answerAt ??= items.length
    const fields = blocks[at + 1] && opaqueOf(blocks[at + 1]!).itemFields
    if (block.type === 'text') {
      const content = [{ type: 'output_text', text: block.text, annotations: [] }]
      items.push({ type: 'message', role: 'assistant', content, status: 'completed', ...fields })
    } else {
      const type = (fields?.type ?? 'function_call') as CallType
      items.push({ ...toCallItem(type, block.id, block.name, argumentsOf(block)), ...fields })
    }
  })
  const own = new Set(blocks.map((block) => block.type === 'tool_call' && block.id))
  const isUnfinished = answerAt === undefined || blocks.some((block) => opaqueOf(block).unfinished)
  return sendable(items, (item) => own.has(item.call_id as string), isUnfinished)
}

/** Leaves out what a stateless server refuses. */
function sendable(items: Fields[], isCall: (item: Fields) => boolean, isUnfinished: boolean): Fields[] {
  const kept = items.filter((item) => {
    // An id alone names something that the server did not store.
    if (item.type === 'reasoning') return item.encrypted_content || (item.content as unknown[] | undefined)?.length
    return isCall(item) || !awaitsClient(item, items)
  })
  // Reasoning must be followed by what it led to, and an item with an id must follow its reasoning.
  while (isUnfinished && kept.at(-1)?.type === 'reasoning') kept.pop()
  if (kept.length === items.length) return kept
  return kept.map((item) => (item.type === 'message' || isCall(item) ? { ...item, id: undefined } : item))
}

/** An opaque call that the server did not answer itself. No tool can answer it. */
function awaitsClient(item: Fields, items: Fields[]): boolean {
  if (item.type === 'mcp_approval_request') return true
  if (!item.call_id) return false
  return !items.some((other) => other !== item && other.call_id === item.call_id)
}
