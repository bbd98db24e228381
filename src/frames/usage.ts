/** Token counts. A count that the provider did not report is absent; 0 is a real count. */
export interface Usage {
  /** Includes the cached tokens. */
  inputTokens: number
  /** Includes the reasoning tokens. */
  outputTokens: number
  cacheReadTokens?: number
  cacheWriteTokens?: number
  reasoningTokens?: number
  /** The model's limit, not a count: a sum keeps the latest. */
  contextWindowSize?: number
}

export const COUNTS = ['inputTokens', 'outputTokens', 'cacheReadTokens', 'cacheWriteTokens', 'reasoningTokens'] as const

/** The sum of two counts of tokens. It changes neither. */
export function addUsage(total: Usage, more: Usage | undefined): Usage {
  if (!more) return total
  const sum = { ...total }
  for (const key of COUNTS) {
    const count = more[key]
    if (count !== undefined) sum[key] = (sum[key] ?? 0) + count
  }
  if (more.contextWindowSize !== undefined) sum.contextWindowSize = more.contextWindowSize
  return sum
}
