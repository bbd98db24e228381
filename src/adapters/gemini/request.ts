import type { ModelFacts } from '../../core/model-info.ts'
import { DEFAULT_MAX_TOKENS, systemBlocks, type JsonSchema, type Params } from '../../frames/params.ts'
import { failure } from '../errors.ts'
import type { Fields, Provider, WireRequest } from '../provider.ts'
import { budgetOf, effortOf } from '../reasoning.ts'
import { toPortable } from '../schemas/portable.ts'
import { mapChildren, without } from '../../json/schema-walk.ts'
import { toContents } from './contents.ts'

/** The most that every model with a budget takes. */
const MAX_BUDGET = 24_576
const MODES = { auto: 'AUTO', none: 'NONE', required: 'ANY' }

export function toBody({ earlier, messages, params }: WireRequest, facts: ModelFacts, provider: Provider): Fields {
  const { maxTokens = DEFAULT_MAX_TOKENS, stopSequences, outputSchema, logprobs } = params
  const isVertex = provider.name === 'vertex'
  const system = systemBlocks(params.system).map(({ text }) => ({ text }))
  return {
    systemInstruction: system.length > 0 ? { parts: system } : undefined,
    ...toTools(params, isVertex),
    serviceTier: params.serviceTier,
    generationConfig: {
      maxOutputTokens: maxTokens,
      temperature: params.temperature,
      topP: params.topP,
      topK: params.topK,
      seed: params.seed,
      presencePenalty: params.presencePenalty,
      frequencyPenalty: params.frequencyPenalty,
      stopSequences: stopSequences?.length ? stopSequences : undefined,
      responseLogprobs: logprobs === undefined || logprobs === false ? undefined : true,
      logprobs: (typeof logprobs === 'number' && logprobs) || undefined,
      responseMimeType: outputSchema && 'application/json',
      responseJsonSchema: outputSchema && toSchema(toPortable(outputSchema.schema, { inlinesRefs: true }).schema),
      thinkingConfig: toThinking(params.reasoning, maxTokens, facts),
    },
    contents: toContents(messages, { hasIds: !isVertex, signs: facts.thinking !== 'never' }, earlier?.items),
  }
}

/** Gemini knows `enum`, but not `const`. */
function toSchema(node: JsonSchema): JsonSchema {
  const plain = without(node, ['$schema', 'const'])
  return mapChildren('const' in node ? { ...plain, enum: [node.const] } : plain, toSchema)
}

function toThinking(reasoning: Params['reasoning'], cap: number, { efforts }: ModelFacts): Fields | undefined {
  if (!reasoning) return reasoning === false ? { thinkingBudget: 0 } : undefined
  const { effort, budgetTokens } = reasoning
  if (effort === undefined && budgetTokens === undefined) {
    return { includeThoughts: true, thinkingBudget: efforts?.length === 0 ? -1 : undefined }
  }
  if (efforts?.length || (!efforts && budgetTokens === undefined)) {
    return { includeThoughts: true, thinkingLevel: effortOf(reasoning).replace(/^(xhigh|max)$/, 'high') }
  }
  // Thoughts count against the cap. A budget that stands for an effort leaves half of it for the answer.
  const thinkingBudget = budgetTokens ?? Math.min(budgetOf(reasoning), MAX_BUDGET, Math.max(512, Math.floor(cap / 2)))
  return { includeThoughts: true, thinkingBudget }
}

function toTools({ tools = [], toolChoice }: Params, isVertex: boolean): Fields {
  const functions = tools.filter(({ native }) => !native)
  // The mode governs functions alone, so hosted tools are turned off by leaving them out.
  const hosted = toolChoice === 'none' ? [] : tools.flatMap(({ native }) => native?.gemini ?? [])
  const forced = typeof toolChoice === 'object' ? toolChoice.name : undefined
  if (tools.some(({ name, native }) => native && name === forced)) {
    throw failure('invalid_request', `Gemini cannot force the use of ${forced}`)
  }
  if (functions.length === 0) return { tools: hosted.length > 0 ? hosted : undefined }

  const functionDeclarations = functions.map(({ name, description, inputSchema }) => ({
    name,
    description,
    parametersJsonSchema: toSchema(inputSchema),
  }))
  const isValidated = (toolChoice ?? 'auto') === 'auto' && (hosted.length > 0 || functions.some(({ strict }) => strict))
  const mode = isValidated ? 'VALIDATED' : toolChoice && MODES[typeof toolChoice === 'object' ? 'required' : toolChoice]
  return {
    tools: [{ functionDeclarations }, ...hosted],
    toolConfig: mode && {
      functionCallingConfig: { mode, allowedFunctionNames: forced && [forced] },
      // The Gemini API demands this of a request that has both kinds, and Vertex does not know it.
      includeServerSideToolInvocations: (hosted.length > 0 && !isVertex) || undefined,
    },
  }
}
