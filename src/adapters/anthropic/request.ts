import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema'
import type { ModelRequest } from '../../core/request.ts'
import { DEFAULT_MAX_TOKENS, systemBlocks, type Params } from '../../frames/params.ts'
import { failure } from '../errors.ts'
import type { Fields } from '../provider.ts'
import { budgetOf, effortOf } from '../reasoning.ts'
import { strictSchema } from '../strict-schema.ts'
import { containerOf, toBlock, toMessages } from './messages.ts'
import { traitsOf, type Traits } from './traits.ts'

const MAX_CACHE_POINTS = 4
const MIN_BUDGET = 1024

export function toBody(request: ModelRequest, model: string): Fields {
  const { tools, toolChoice, temperature, stopSequences, outputSchema } = request.params
  const system = systemBlocks(request.params.system).map(toBlock)
  const messages = toMessages(request.messages)
  const marks = messages.reduce((sum, { content }) => sum + countMarks(content), countMarks(system))
  if (marks > MAX_CACHE_POINTS) {
    throw failure(
      'invalid_request',
      `The request has ${marks} cache points, and Anthropic takes at most ${MAX_CACHE_POINTS}`,
    )
  }
  const claude = traitsOf(model)
  const { effort, ...thinking } = toThinking(request.params, claude)
  const schema = outputSchema && strictSchema(outputSchema.schema, transformJSONSchema)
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
    tools: tools?.map(({ name, description, inputSchema }) => ({
      name,
      description,
      input_schema: { type: 'object', ...inputSchema },
    })),
    tool_choice: toolChoice && toToolChoice(toolChoice),
    temperature: claude.takesTemperature && !request.params.reasoning ? temperature : undefined,
    stop_sequences: stopSequences?.length ? stopSequences : undefined,
    output_config: effort || format ? { effort, format } : undefined,
    container: containerOf(request.messages),
    messages,
  }
}

function toThinking({ reasoning, maxTokens }: Params, { takesEffort, takesBudget, thinkingOff }: Traits): Fields {
  const max_tokens = maxTokens ?? DEFAULT_MAX_TOKENS
  if (!reasoning) return { max_tokens, ...(reasoning === false && thinkingOff) }
  if (takesEffort && !(takesBudget && reasoning.budgetTokens !== undefined)) {
    const effort = (reasoning.effort ?? reasoning.budgetTokens) && effortOf(reasoning).replace('minimal', 'low')
    return { max_tokens, thinking: { type: 'adaptive' }, effort }
  }
  // The budget is a part of max_tokens. One that stands for an effort leaves half of them for the answer.
  const fitted = Math.max(MIN_BUDGET, Math.min(budgetOf(reasoning), Math.floor((maxTokens ?? Infinity) / 2)))
  const budget = reasoning.budgetTokens ?? fitted
  if (budget < MIN_BUDGET || budget >= (maxTokens ?? Infinity)) {
    throw failure(
      'invalid_request',
      `A thinking budget must be at least ${MIN_BUDGET} and under maxTokens, not ${budget}`,
    )
  }
  return {
    max_tokens: budget < max_tokens ? max_tokens : budget + DEFAULT_MAX_TOKENS,
    thinking: { type: 'enabled', budget_tokens: budget },
  }
}

function toToolChoice(choice: NonNullable<Params['toolChoice']>): Fields {
  if (typeof choice === 'object') return { type: 'tool', name: choice.name }
  return { type: choice === 'required' ? 'any' : choice }
}

function countMarks(blocks: Fields[]): number {
  let count = 0
  for (const { cache_control, type, content } of blocks) {
    if (cache_control) count++
    if (type === 'tool_result' && Array.isArray(content)) count += countMarks(content as Fields[])
  }
  return count
}
