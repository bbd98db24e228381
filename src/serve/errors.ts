/** What a client is told of a failure. The words are always the server's own. */
import { HarnessError } from '../frames/errors.ts'
import type { ErrorContent } from '../frames/types.ts'
import type { Encoding } from '../wire/reply.ts'

const SOURCE = 'serve'

export interface ClientError extends ErrorContent {
  status: number
  kind: string
  /** The field of the request that is at fault. */
  param?: string
}

/** An error whose message is meant for the client. */
export function clientError(status: number, kind: string, message: string, rest?: Partial<ClientError>): ClientError {
  return { message, source: SOURCE, kind, status, retryable: false, ...rest }
}

export function refuse(...details: Parameters<typeof clientError>): never {
  throw new HarnessError(clientError(...details))
}

export const SHUTTING_DOWN = clientError(503, 'overloaded', 'The server is shutting down.', { retryable: true })
export const STOPPED = clientError(503, 'stopped', 'The run was stopped before it finished.', { retryable: true })

export function tooLarge(maxBytes: number): ClientError {
  return clientError(413, 'request_too_large', `The request is larger than the limit of ${maxBytes} bytes.`)
}

// A provider's 401 or 404 is the operator's problem. Passed on, it would blame the client's key or model.
const UPSTREAM = clientError(502, 'server', 'The model behind the agent failed.')
const UNKNOWN = clientError(500, 'server', 'The agent failed.')
// LangChain and LiteLLM know an overflow by these phrases, which are Anthropic's and OpenAI's.
const TOO_LONG =
  "The prompt is too long. This model's maximum context length is less than the conversation needs: shorten it."
const BY_KIND = new Map<unknown, ClientError>([
  ...['auth', 'quota', 'not_found', 'server', 'network', 'truncated'].map((kind) => [kind, UPSTREAM] as const),
  ...[
    clientError(400, 'invalid_request', 'The agent could not accept this request.'),
    clientError(400, 'context_overflow', TOO_LONG),
    clientError(429, 'rate_limit', 'The model behind the agent is rate limited.'),
    clientError(503, 'overloaded', 'The model behind the agent is overloaded.'),
    clientError(504, 'timeout', 'The agent took too long.'),
  ].map((known) => [known.kind, known] as const),
])

export function isClientError(error: ErrorContent): error is ClientError {
  return error.source === SOURCE && error.status !== undefined
}

export function toClientError(error: ErrorContent): ClientError {
  if (isClientError(error)) return error
  const { retryable = false, retryAfterMs, usage } = error
  return {
    ...(BY_KIND.get(error.kind) ?? UNKNOWN),
    retryable,
    ...(retryAfterMs && { retryAfterMs }),
    ...(usage && { usage }),
  }
}

/**
 * Clients repeat a failed request by its status, and `ai` and LangChain ignore `x-should-retry`. Of the statuses that
 * none of them repeats, 400 is the only one that blames neither the key nor the model's name.
 */
export function afterToolUse(error: ClientError): ClientError {
  if (error.status === 400 && !error.retryable) return error
  const { usage, ...cause } = error
  // LiteLLM repeats any error that mentions a rate limit.
  const { message } = cause.kind === 'rate_limit' ? UPSTREAM : cause
  const warning = 'A tool had already been started, so sending the request again may repeat its effects.'
  return clientError(400, 'failed_after_tool_use', `${message} ${warning}`, { cause, ...(usage && { usage }) })
}

export function errorResponse(error: ClientError, encode: Encoding['error']): Response {
  const headers = errorHeaders(error)
  if (error.status === 401) headers.set('www-authenticate', 'Bearer')
  return Response.json(encode(error), { status: error.status, headers })
}

export function errorHeaders({ retryable, retryAfterMs }: ClientError): Headers {
  const headers = new Headers()
  // The official SDKs repeat any 5xx unless told not to.
  if (!retryable) headers.set('x-should-retry', 'false')
  if (retryAfterMs) headers.set('retry-after', String(Math.ceil(retryAfterMs / 1000)))
  return headers
}
