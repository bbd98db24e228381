import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema'
import type { ModelFacts } from '../../core/model-info.ts'
import { DEFAULT_MAX_TOKENS, systemBlocks, type JsonSchema, type Params, type ToolSpec } from '../../frames/params.ts'
import { failure } from '../errors.ts'
import type { Fields, WireRequest } from '../provider.ts'
import { budgetOf, effortOf } from '../reasoning.ts'
import { strictForAnthropic, strictToolForAnthropic } from '../schemas/strict.ts'
import { containerOf, toBlock, toMessages } from './messages.ts'

const MAX_CACHE_POINTS = 4
const MIN_BUDGET = 1024
const TOOL_SEARCH = { type: 'tool_search_tool_bm25_20251119', name: 'tool_search_tool_bm25' }

export function toStrict(schema: JsonSchema, others: JsonSchema[], facts: ModelFacts): object | undefined {
  return facts.structuredOutput === false ? undefined : strictToolForAnthropic(schema, others, transformJSONSchema)
}

export function toBody(request: WireRequest, { model, ...facts }: ModelFacts & { model: string }): Fields {
  const { tools, temperature, topP, topK, serviceTier, cacheTtl, stopSequences, outputSchema } = request.params
  const system = systemBlocks(request.params.system).map((block) => toBlock(block, cacheTtl))
  const messages = toMessages(request.messages, facts.local, cacheTtl)
  const marks = messages.reduce(
    (sum, { content }) => sum + countMarks(content),
    countMarks(system) + (request.earlier?.cacheMarks ?? 0),
  )
  if (marks > MAX_CACHE_POINTS) {
    throw failure(
      'invalid_request',
      `The request has ${marks} cache points, and Anthropic takes at most ${MAX_CACHE_POINTS}`,
    )
  }
  const { effort, ...thinking } = toThinking(request.params, facts)
  const schema =
    outputSchema && facts.structuredOutput !== false
      ? strictForAnthropic(outputSchema.schema, transformJSONSchema)
      : undefined
  const format = schema && { type: 'json_schema', schema }
  if (outputSchema && !format) {
    system.push({
      type: 'text',
      text: `Answer only with JSON that fits this schema: ${JSON.stringify(outputSchema.schema)}`,
    })
  }
  return {
    model,
    stream: true,
    ...thinking,
    system: system.length > 0 ? system : undefined,
    tools: tools && toTools(tools),
    tool_choice: toToolChoice(request.params),
    temperature: request.params.reasoning ? undefined : temperature && Math.min(temperature, 1),
    top_p: topP,
    top_k: topK,
    service_tier: serviceTier,
    stop_sequences: stopSequences?.length ? stopSequences : undefined,
    output_config: effort || format ? { effort, format } : undefined,
    container: containerOf(request.messages),
    messages: [...(request.earlier?.items ?? []), ...messages],
  }
}

function toThinking({ reasoning, maxTokens }: Params, facts: ModelFacts): Fields {
  const { efforts, thinkingBudget = true, thinkingSwitch, maxOutputTokens = Infinity } = facts
  const max_tokens = maxTokens ?? DEFAULT_MAX_TOKENS
  const off = { max_tokens, thinking: { type: thinkingSwitch === 'between_tools' ? thinkingSwitch : 'disabled' } }
  if (!reasoning) return reasoning === false ? off : { max_tokens }
  if (!thinkingBudget || (efforts?.length !== 0 && reasoning.budgetTokens === undefined)) {
    const hasLevel = efforts?.length !== 0 && (reasoning.effort ?? reasoning.budgetTokens) !== undefined
    return {
      max_tokens,
      thinking: { type: 'adaptive' },
      effort: hasLevel ? effortOf(reasoning).replace('minimal', 'low') : undefined,
    }
  }
  // The budget is a part of max_tokens. One that stands for an effort, or does not fit, leaves half of them for the answer.
  const cap = maxTokens ?? maxOutputTokens
  if (cap <= MIN_BUDGET) return off
  const wanted = budgetOf(reasoning)
  const fits = reasoning.budgetTokens !== undefined && wanted < cap
  const budget = Math.max(MIN_BUDGET, fits ? wanted : Math.min(wanted, Math.floor(cap / 2)))
  return {
    max_tokens: budget < max_tokens ? max_tokens : Math.min(budget + DEFAULT_MAX_TOKENS, cap),
    thinking: { type: 'enabled', budget_tokens: budget },
  }
}

function toTools(tools: ToolSpec[]): Fields[] {
  const wire = tools.map(({ name, description, inputSchema, strict, deferLoading, native }): Fields => {
    if (native) return { name, ...native.anthropic }
    return {
      name,
      description,
      input_schema: inputSchema,
      strict: strict || undefined,
      defer_loading: deferLoading || undefined,
    }
  })
  const hasSearch = wire.some(({ type }) => typeof type === 'string' && type.startsWith('tool_search_tool'))
  return hasSearch || !tools.some(({ deferLoading }) => deferLoading) ? wire : [...wire, TOOL_SEARCH]
}

function toToolChoice({ tools, toolChoice, parallelToolCalls }: Params): Fields | undefined {
  const serial = parallelToolCalls === false && toolChoice !== 'none' ? { disable_parallel_tool_use: true } : undefined
  if (typeof toolChoice === 'object') {
    const native = tools?.find(({ name }) => name === toolChoice.name)?.native?.anthropic
    return { type: 'tool', name: native?.name ?? toolChoice.name, ...serial }
  }
  return (toolChoice ?? serial) && { type: toolChoice === 'required' ? 'any' : (toolChoice ?? 'auto'), ...serial }
}

function countMarks(blocks: Fields[]): number {
  let count = 0
  for (const { cache_control, type, content } of blocks) {
    if (cache_control) count++
    if (type === 'tool_result' && Array.isArray(content)) count += countMarks(content as Fields[])
  }
  return count
}
