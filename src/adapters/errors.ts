/** From whatever a provider, an SDK or the network says to an ERROR frame's content. */
import { describeError, HarnessError, RETRYABLE_KINDS } from '../frames/errors.ts'
import type { ErrorContent, ErrorKind } from '../frames/types.ts'

const MAX_MESSAGE_LENGTH = 2000

const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join('|'), 'i')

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
  'input (token count|length).{0,40}(exceed|longer|should be)|prompt.{0,40}exceeds (the )?(max|limit)',
  'exceeds? the configured limit|too large for model',
  'reduce the length of the|tokens \\+ .{0,40}must be <=|max.(model|seq).len|request.(entity.)?too.large',
)
/** The cap on the output is too high whatever the prompt, though the words may mention the context window. */
const BAD_CAP = /(?<!\+ `?)max_\w*tokens`? must be/
const AUTH = anyOf(
  'authentication(_error|.failed)|unauthenticated|(?<!401 )unauthorized|permission.(error|denied)',
  '(invalid|incorrect|missing|wrong|valid).{0,12}api.?key|api.?key.{0,12}(invalid|not valid|expired)',
)
const NO_MODEL = anyOf(
  'not.found.error|model.not.(found|exist)|(unknown|invalid|no such).model\\b|not a valid model',
  'model:?( \\S{1,100}){0,3} (does not exist|not found|decommissioned)',
)
const RATE_LIMIT = /rate.?limit|too.many.requests|resource.exhausted|throttl/i
const OVERLOADED = /overload|(at|over|insufficient|no) capacity|capacity.exceeded|high demand|server is busy/i

/** The fields that providers put their errors in, at any depth of `error`. */
interface Body {
  error?: unknown
  message?: unknown
  detail?: unknown
  type?: unknown
  code?: unknown
  status?: unknown
  status_code?: unknown
  metadata?: { raw?: unknown; error_type?: unknown }
}

type HeaderSource = Pick<Headers, 'get'>

/** A failure to throw from anywhere in an adapter. The stage fills in the source. */
export function failure(kind: ErrorKind, message: string): HarnessError {
  return new HarnessError({ message, source: '', kind, retryable: RETRYABLE_KINDS.has(kind) })
}

export function cutShort(): HarnessError {
  return failure('truncated', 'The stream ended before it was complete')
}

/** An error that a provider reported: in the body of an HTTP error, or, with no status, inside a 200. */
export function providerError(body: unknown, httpStatus?: number, headers?: HeaderSource): HarnessError {
  const { message, codes } = unwrap(body)
  const status = httpStatus ?? codes.map(Number).find((code) => code >= 400 && code < 600)
  const kind = kindOf(status, `${codes.join(' ')} ${message.slice(0, MAX_MESSAGE_LENGTH)}`)
  const advice = headers?.get('x-should-retry')
  const retryAfterMs = retryAfter(headers, message)
  return new HarnessError({
    message: message || `The provider failed${status ? ` with status ${status}` : ''} and gave no reason`,
    source: '',
    kind,
    retryable: advice ? advice === 'true' : RETRYABLE_KINDS.has(kind),
    ...(status !== undefined && { status }),
    ...(retryAfterMs !== undefined && { retryAfterMs }),
  })
}

function unwrap(value: unknown): { message: string; codes: string[] } {
  if (typeof value === 'string') return { message: value.trim(), codes: [] }
  if (typeof value !== 'object' || value === null) return { message: '', codes: [] }
  if (Array.isArray(value) && (value[0] as Body | undefined)?.error) return unwrap(value[0])
  const { error, message, detail, type, code, status, status_code, metadata } = value as Body
  const inner = unwrap(typeof error === 'object' ? (error ?? message ?? detail) : (message ?? error ?? detail))
  // A gateway's own message says little. What the provider behind it said is in `raw`.
  const words = [inner.message || JSON.stringify(value), unwrap(metadata?.raw).message].filter(Boolean)
  const codes = [status_code, code, status, type, metadata?.error_type]
  return {
    message: words.join(': '),
    codes: [
      ...inner.codes,
      ...codes.filter((each) => typeof each === 'string' || typeof each === 'number').map(String),
    ],
  }
}

/** The status comes first where it is exact. Servers use 400, 403, 429 and 500 for many things, so words decide there. */
function kindOf(status: number | undefined, words: string): ErrorKind {
  if (status === 401) return 'auth'
  if (status === 402 || QUOTA.test(words)) return 'quota'
  if (status === 429) return 'rate_limit'
  if (status === 529) return 'overloaded'
  if (OVERFLOW.test(words) && !RATE_LIMIT.test(words) && !BAD_CAP.test(words)) return 'context_overflow'
  if (status === 403) return 'auth'
  if (status === 404) return 'not_found'
  if (status === 408) return 'timeout'
  if (status === 503 || OVERLOADED.test(words)) return 'overloaded'
  if (status !== undefined && status >= 500) return 'server'
  if (RATE_LIMIT.test(words)) return 'rate_limit'
  if (AUTH.test(words)) return 'auth'
  if (NO_MODEL.test(words)) return 'not_found'
  if (status === 409 || status === 424) return 'server'
  if (status === undefined && /\b(server|api)_error/.test(words)) return 'server'
  if (status !== undefined || /invalid|bad.?request|content.(filter|policy)/i.test(words)) return 'invalid_request'
  return /timeout|timed out/i.test(words) ? 'timeout' : 'server'
}

function retryAfter(headers: HeaderSource | undefined, message: string): number | undefined {
  const header = headers?.get('retry-after') ?? ''
  const [, amount, unit] = /(?:try again|retry) (?:in|after) ([\d.]+) ?(ms|s)/i.exec(message) ?? []
  const waits = [
    Number.parseFloat(headers?.get('retry-after-ms') ?? '') || Number.NaN,
    /^[\d.]+$/.test(header) ? Number(header) * 1000 : Math.max(0, Date.parse(header) - Date.now()),
    Number(amount) * (unit === 'ms' ? 1 : 1000),
  ]
  return waits.map(Math.ceil).find((wait) => wait >= 0 && wait < Infinity)
}

/** The errors of both SDKs and of the AI SDK, told apart by their fields. */
interface Thrown {
  status?: number
  statusCode?: number
  error?: unknown
  responseBody?: string
  headers?: HeaderSource
  responseHeaders?: Record<string, string>
  cause?: unknown
}

export function parseBody(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    // Of an error page, only the title is worth reading.
    return /<title>([^<]+)</i.exec(text)?.[1] ?? text
  }
}

function recognise(thrown: unknown, otherwise: ErrorKind): HarnessError {
  if (thrown instanceof HarnessError) return thrown
  const { status, statusCode = status, error, responseBody, headers, responseHeaders } = Object(thrown) as Thrown
  if (typeof statusCode === 'number' && statusCode >= 300) {
    const body = error ?? (responseBody ? parseBody(responseBody) : describeError(thrown))
    return providerError(body, statusCode, typeof headers?.get === 'function' ? headers : new Headers(responseHeaders))
  }
  const causes = new Set<string>()
  for (let cause = thrown, depth = 0; cause && depth < 4; cause = (cause as Thrown).cause, depth++) {
    causes.add(describeError(cause).replace(/\.$/, ''))
  }
  const message = [...causes].filter(Boolean).join(': ') || 'Unknown error'
  if (/timed? ?out/i.test(message)) return failure('timeout', message)
  return failure(/fetch failed|terminated|ECONN|socket|cannot connect/i.test(message) ? 'network' : otherwise, message)
}

/** `otherwise` is the kind of a throw that tells nothing about itself. */
export function toErrorContent(
  thrown: unknown,
  source: string,
  otherwise: ErrorKind,
  secrets: string[] = [],
): ErrorContent {
  const { content } = recognise(thrown, otherwise)
  const message = secrets
    .filter((secret) => secret.length >= 6)
    .reduce((words, secret) => words.replaceAll(secret, '[redacted]'), content.message)
    .replace(/\b(?:sk-|gsk_|xai-|AIza)[\w*-]{16,}|(?<=Bearer )[\w.~+/=-]{16,}|(?<=:\/\/)[^\s/@]+(?=@)/g, '[redacted]')
  return { ...content, message: message.slice(0, MAX_MESSAGE_LENGTH), source: content.source || source }
}
