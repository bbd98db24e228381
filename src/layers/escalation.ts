/** How a request changes after a reply that ran out of room. */
import type { ModelInfo } from '../core/model-info.ts'
import type { Result } from '../frames/fold.ts'
import { DEFAULT_MAX_TOKENS, type Params } from '../frames/params.ts'
import { parseJson } from '../json/parse.ts'

/** Providers refuse a smaller one. */
const LEAST_BUDGET = 1024
const LOWER_EFFORT = {
  max: 'xhigh',
  xhigh: 'high',
  high: 'medium',
  medium: 'low',
  low: 'low',
  minimal: 'minimal',
} as const

/** Whether a reply holds words, or a call that can run, if need be once it is mended. */
export function hasContent({ text, toolCalls, files }: Result): boolean {
  return (
    files !== undefined ||
    text.trim() !== '' ||
    toolCalls.some(({ malformed }) => malformed === undefined || parseJson(malformed) !== undefined)
  )
}

/** Whether length or reasoning is what kept a reply from being whole. */
export function ranOutOfRoom(reply: Result): boolean {
  return (
    reply.reason === 'max_tokens' || (!hasContent(reply) && Boolean(reply.reasoning || reply.usage.reasoningTokens))
  )
}

/** What the request does not say is taken from the model's `own` settings. */
export function withMoreRoom(params: Params, cap: number, own: ModelInfo['settings']): Params {
  const { maxTokens: limit = own?.maxTokens ?? DEFAULT_MAX_TOKENS, reasoning: before = own?.reasoning } = params
  const raised = { ...params, maxTokens: Math.max(limit, Math.min(2 * limit, cap)) }
  if (!before) return raised
  const { effort, budgetTokens: budget } = before
  const reasoning = {
    ...(effort && { effort: LOWER_EFFORT[effort] }),
    ...(budget !== undefined && { budgetTokens: Math.min(budget, Math.max(LEAST_BUDGET, Math.floor(budget / 2))) }),
  }
  return { ...raised, reasoning }
}
