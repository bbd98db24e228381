/** From whatever a provider, an SDK or the network says to an ERROR frame's content. */
import { describeError, HarnessError, RETRYABLE_KINDS } from '../frames/errors.ts'
import type { ErrorContent, ErrorKind, Refusal } from '../frames/types.ts'
import { classify } from './error-kinds.ts'

const MAX_MESSAGE_LENGTH = 2000

/** The fields that providers put their errors in, at any depth of `error`. */
interface Body {
  error?: unknown
  message?: unknown
  detail?: unknown
  type?: unknown
  code?: unknown
  status?: unknown
  status_code?: unknown
  param?: unknown
  details?: unknown
  n_ctx?: unknown
  metadata?: { raw?: unknown; error_type?: unknown }
}

type HeaderSource = Pick<Headers, 'get'>

/** A failure to throw from anywhere in an adapter. The stage fills in the source. */
export function failure(kind: ErrorKind, message: string, refusal?: Refusal): HarnessError {
  return new HarnessError({
    message,
    source: '',
    kind,
    retryable: RETRYABLE_KINDS.has(kind),
    ...(refusal && { refusal }),
  })
}

export function cutShort(): HarnessError {
  return failure('truncated', 'The stream ended before it was complete')
}

/** An error that a provider reported: in the body of an HTTP error, or, with no status, inside a 200. */
export function providerError(body: unknown, httpStatus?: number, headers?: HeaderSource): HarnessError {
  const { message, codes } = unwrap(body)
  const status = httpStatus ?? codes.map(Number).find((code) => code >= 400 && code < 600)
  const { kind, refusal } = classify(status, `${codes.join(' ')} ${message.slice(0, MAX_MESSAGE_LENGTH)}`)
  const advice = headers?.get('x-should-retry')
  const retryAfterMs = retryAfter(headers, `${message} ${codes.join(' ')}`)
  return new HarnessError({
    message: message || `The provider failed${status ? ` with status ${status}` : ''} and gave no reason`,
    source: '',
    kind,
    retryable: !refusal && (advice ? advice === 'true' : RETRYABLE_KINDS.has(kind)),
    ...(refusal && { refusal }),
    ...(status !== undefined && { status }),
    ...(retryAfterMs !== undefined && { retryAfterMs }),
  })
}

function unwrap(value: unknown): { message: string; codes: string[] } {
  if (typeof value === 'string') return { message: value.trim(), codes: [] }
  if (typeof value !== 'object' || value === null) return { message: '', codes: [] }
  if (Array.isArray(value) && (value[0] as Body | undefined)?.error) return unwrap(value[0])
  const { error, message, detail, type, code, status, status_code, param, details, n_ctx, metadata } = value as Body
  const inner = unwrap(typeof error === 'object' ? (error ?? message ?? detail) : (message ?? error ?? detail))
  // A gateway's own message says little. What the provider behind it said is in `raw`.
  const words = [inner.message || JSON.stringify(value), unwrap(metadata?.raw).message].filter(Boolean)
  // Google names the quota that was spent, and at times the wait, in `details` alone.
  const dailyQuota = /PerDay/.exec(JSON.stringify(details) ?? '')?.[0]
  const delay = /"retryDelay":"([\d.]+s)"/.exec(JSON.stringify(details) ?? '')?.[1]
  const window = typeof n_ctx === 'number' ? `n_ctx=${n_ctx}` : undefined
  const codes = [
    status_code,
    code,
    status,
    type,
    metadata?.error_type,
    param,
    dailyQuota,
    window,
    delay && `retry in ${delay}`,
  ]
  return {
    message: words.join(': '),
    codes: [
      ...inner.codes,
      ...codes.filter((each) => typeof each === 'string' || typeof each === 'number').map(String),
    ],
  }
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
    .replace(
      /\b(?:sk-|gsk_|xai-|AIza|ya29\.)[\w*-]{16,}|(?<=Bearer )[\w.~+/=-]{16,}|(?<=:\/\/)[^\s/@]+(?=@)/g,
      '[redacted]',
    )
  return { ...content, message: message.slice(0, MAX_MESSAGE_LENGTH), source: content.source || source }
}

export interface FailureDetails {
  /** The provider's name. */
  source: string
  /** The HTTP status and headers, where there are any. */
  status?: number
  headers?: Pick<Headers, 'get'>
  /** Keys to take out of the message. */
  secrets?: string[]
}

/** For an adapter of your own: what a provider said of a failure as an ERROR's content, with its kind and `retryable`. */
export function providerFailure(body: unknown, { source, status, headers, secrets }: FailureDetails): ErrorContent {
  return toErrorContent(providerError(body, status, headers), source, 'server', secrets)
}
