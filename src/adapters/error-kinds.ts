/** The kind of a provider's error, from its status and its words. */
import type { ErrorKind, Refusal } from '../frames/types.ts'
import { allowanceRefusal, anyOf, capRefusal, overflowRefusal, requestRefusal } from './refusals.ts'

const QUOTA = anyOf(
  'insufficient.?(quota|balance|credit|funds)',
  'credit balance|out of credits|(no|more|purchased?|available|included|prepayment) credits',
  'billing.(error|hard|not)|payment.required|arrearage|spend(ing)?.limit|usage.limit',
  'exceeded.current.quota',
)
const OVERFLOW = anyOf(
  '(?<!search_)context.(length|window|size|limit)',
  '(prompt|input|messages?|conversation)( is| are| was)? too (long|large)',
  'too.many.(prompt.|input.)?tokens|maximum prompt length|model.token.limit|token limit exceeded',
  'input (token count|length).{0,40}(exceed|longer|should be|only supports)|prompt.{0,40}exceeds (the )?(max|limit)',
  'exceeds? the configured limit|too large for model',
  'reduce the length of the|tokens \\+ .{0,40}must be <=|max.(model|seq).len|request.(entity.)?too.large',
  'payload size exceeds',
)
const AUTH = anyOf(
  'authentication(_error|.failed)|unauthenticated|(?<!401 )unauthorized|permission.(error|denied)',
  '(invalid|incorrect|missing|wrong|valid).{0,12}api.?key|api.?key.{0,12}(invalid|not valid|expired)',
)
const NO_MODEL = anyOf(
  'not.found.error|model.not.(found|exist)|(unknown|invalid|no such).model\\b|not a valid model',
  'model:?( \\S{1,100}){0,3} (does not exist|not found|decommissioned)',
)
const RATE_LIMIT = /rate.?limit|too.many.requests|resource.exhausted|throttl|tokens per min/i
const OVERLOADED = /overload|(at|over|insufficient|no) capacity|capacity.exceeded|high demand|server is busy/i
/** The model wrote a call or JSON that the service could not use. The next sample may be good. */
const BAD_SAMPLE = anyOf(
  'tool_use_failed|json_validate_failed|output_parse_failed|failed to call a function|tool call validation failed',
  'error parsing tool call|failed to parse input at pos|model (generated|produced) (an )?invalid',
)
/** llama-server's requests share one cache. A request that is too long by itself gets other words. */
const CACHE_FULL = /context size has been exceeded|(space|slot) in the KV cache/i
/** Gemini deletes an upload after two days, and then answers 403. */
const LOST_FILE = /permission to access the file \S+ or it may not exist/i
/** The first period that is named is the one whose allowance is spent. */
const PERIOD = anyOf(
  '(?<long>(per|by|(calls|requests|tokens) ?/).?(day|week|month)|\\b(daily|[rt]pd)\\b|(week|month)ly (limit|quota))',
  'per.?(min|hour|sec)|\\b[rt]pm\\b',
)

interface Verdict {
  kind: ErrorKind
  /** Present when the same request would be refused again. */
  refusal?: Refusal
}

/** The status comes first where it is exact. Servers use 400, 403, 429 and 500 for many things, so words decide there. */
export function classify(status: number | undefined, words: string): Verdict {
  if (status === 401) return { kind: 'auth' }
  // These words may quote the model, so no other pattern may see them.
  if (BAD_SAMPLE.test(words)) return { kind: 'server' }
  if (status === 402 || QUOTA.test(words)) return { kind: 'quota', refusal: capRefusal(words) }
  if (status === 429 || (RATE_LIMIT.test(words) && (status ?? 400) < 500 && status !== 403)) {
    if (PERIOD.exec(words)?.groups?.long) return { kind: 'quota' }
    return { kind: 'rate_limit', refusal: allowanceRefusal(status, words) }
  }
  if (status === 529 || CACHE_FULL.test(words)) return { kind: 'overloaded' }
  const cap = capRefusal(words)
  if (cap) return { kind: 'invalid_request', refusal: cap }
  if (OVERFLOW.test(words) && !RATE_LIMIT.test(words)) {
    return { kind: 'context_overflow', refusal: overflowRefusal(status, words) }
  }
  if (LOST_FILE.test(words)) return { kind: 'invalid_request', refusal: { cause: 'attachment' } }
  const kind = plainKind(status, words)
  const mayBeRefusal = kind === 'invalid_request' || kind === 'server' || (status === 404 && !NO_MODEL.test(words))
  const refusal = mayBeRefusal ? requestRefusal(status, words) : undefined
  return refusal ? { kind: 'invalid_request', refusal } : { kind }
}

function plainKind(status: number | undefined, words: string): ErrorKind {
  if (status === 403) return 'auth'
  if (status === 404) return 'not_found'
  if (status === 408) return 'timeout'
  if (status === 503 || OVERLOADED.test(words)) return 'overloaded'
  if (status !== undefined && status >= 500) return 'server'
  if (AUTH.test(words)) return 'auth'
  if (NO_MODEL.test(words)) return 'not_found'
  // Google answers 499 when it cancels a call under load.
  if (status === 409 || status === 424 || status === 499) return 'server'
  if (status === undefined && /\b(server|api)_error/.test(words)) return 'server'
  if (status !== undefined || /invalid|bad.?request|content.(filter|policy)/i.test(words)) return 'invalid_request'
  return /timeout|timed out/i.test(words) ? 'timeout' : 'server'
}
