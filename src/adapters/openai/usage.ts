import type { Usage } from '../../frames/usage.ts'
import { toUsage } from '../reply.ts'

interface Details {
  cached_tokens?: number
  cache_write_tokens?: number
  cache_creation_tokens?: number
  cache_creation_input_tokens?: number
  reasoning_tokens?: number
}

/** Usage under the names of Chat, of Responses, and of the servers that copy them. */
export interface Counts extends Details {
  prompt_tokens?: number
  input_tokens?: number
  completion_tokens?: number
  output_tokens?: number
  total_tokens?: number
  prompt_tokens_details?: Details | null
  input_tokens_details?: Details | null
  completion_tokens_details?: Details | null
  output_tokens_details?: Details | null
  prompt_cache_hit_tokens?: number
  cache_read_input_tokens?: number
  num_cached_tokens?: number
}

export function readUsage(counts: Counts, reasoningOnlyInTotal = false): Usage | undefined {
  const input = counts.prompt_tokens ?? counts.input_tokens
  const output = counts.completion_tokens ?? counts.output_tokens
  if (typeof input !== 'number' && typeof output !== 'number') return undefined

  const details = counts.prompt_tokens_details ?? counts.input_tokens_details
  const cacheReadTokens = largest(
    details?.cached_tokens,
    counts.cached_tokens,
    counts.prompt_cache_hit_tokens,
    counts.cache_read_input_tokens,
    counts.num_cached_tokens,
  )
  const cacheWriteTokens = largest(
    details?.cache_write_tokens,
    details?.cache_creation_tokens,
    details?.cache_creation_input_tokens,
    counts.cache_creation_input_tokens,
  )
  const cached = (cacheReadTokens ?? 0) + (cacheWriteTokens ?? 0)

  // What the total has beyond input and output is reasoning, where a server counts that apart.
  const rest = (counts.total_tokens ?? 0) - (input ?? 0) - (output ?? 0)
  const stated =
    (counts.completion_tokens_details ?? counts.output_tokens_details)?.reasoning_tokens ?? counts.reasoning_tokens
  const reasoningTokens = stated ?? (reasoningOnlyInTotal && rest > 0 ? rest : undefined)
  return toUsage({
    // A part cannot exceed its whole: such a server counts cached tokens apart.
    inputTokens: (input ?? 0) + (Math.max(cacheReadTokens ?? 0, cacheWriteTokens ?? 0) > (input ?? 0) ? cached : 0),
    outputTokens: (output ?? 0) + (rest === reasoningTokens ? rest : 0),
    cacheReadTokens,
    cacheWriteTokens,
    reasoningTokens,
  })
}

/** A server that has several names for one count may leave all but one at 0. */
function largest(...counts: (number | undefined)[]): number | undefined {
  const known = counts.filter((count) => typeof count === 'number')
  return known.length > 0 ? Math.max(...known) : undefined
}
