/** What OpenAI's two APIs have in common. */
import type { Citation } from '../frames/extras.ts'
import type { Usage } from '../frames/usage.ts'
import type { WireFailure } from './reply.ts'

export interface OpenAIError {
  error: { message: string; type: string; param: string | null; code: string | null }
}

const CODES = new Map([
  ['auth', 'invalid_api_key'],
  ['not_found', 'model_not_found'],
  ['context_overflow', 'context_length_exceeded'],
  ['rate_limit', 'rate_limit_exceeded'],
  ['quota', 'insufficient_quota'],
])

export function openaiError(failure: WireFailure): OpenAIError {
  const { message, kind, param = null, code = kind && (CODES.get(kind) ?? kind) } = failure
  return { error: { message, type: typeOf(failure), param, code: code ?? null } }
}

function typeOf({ status, kind }: WireFailure): string {
  if (kind === 'quota') return 'insufficient_quota'
  if (status === 429) return 'rate_limit_error'
  return status >= 500 || status === 408 ? 'server_error' : 'invalid_request_error'
}

/** The two APIs differ only in what they call input and output. A count that is not known is left out. */
export function openaiUsage(usage: Usage, input: 'prompt' | 'input', output: 'completion' | 'output'): object {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens } = usage
  return {
    [`${input}_tokens`]: inputTokens,
    [`${output}_tokens`]: outputTokens,
    total_tokens: inputTokens + outputTokens,
    ...((cacheReadTokens ?? cacheWriteTokens) !== undefined && {
      [`${input}_tokens_details`]: { cached_tokens: cacheReadTokens, cache_write_tokens: cacheWriteTokens },
    }),
    ...(reasoningTokens !== undefined && { [`${output}_tokens_details`]: { reasoning_tokens: reasoningTokens } }),
  }
}

/** The fields of a `url_citation`, for `said`, which begins at `base` of the reply. OpenAI counts whole characters. */
export function urlCitation({ url, title = '', start, end }: Citation, said: string, base = 0): object {
  const [start_index, end_index] =
    start === undefined || end === undefined || start < base
      ? [0, 0]
      : [start, end].map((index) => said.slice(0, index - base).replace(/[\u{10000}-\u{10ffff}]/gu, '.').length)
  return { url, title, start_index, end_index }
}
