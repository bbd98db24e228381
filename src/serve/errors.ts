/** What a client is told of a failure. The words are always the server's own. */
import { HarnessError } from '../frames/errors.ts'
import type { ErrorContent } from '../frames/types.ts'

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
const BY_KIND = new Map<unknown, ClientError>([
  ...['auth', 'quota', 'not_found', 'server', 'network', 'truncated'].map((kind) => [kind, UPSTREAM] as const),
  ...[
    clientError(400, 'invalid_request', 'The agent could not accept this request.'),
    clientError(400, 'context_overflow', 'The conversation is too long for the model.'),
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

const OPENAI_CODES = new Map([
  ['auth', 'invalid_api_key'],
  ['context_overflow', 'context_length_exceeded'],
  ['rate_limit', 'rate_limit_exceeded'],
])

export function errorBody({ message, status, kind, param }: ClientError): object {
  const type = status >= 500 ? 'server_error' : status === 429 ? 'rate_limit_error' : 'invalid_request_error'
  return { error: { message, type, param: param ?? null, code: OPENAI_CODES.get(kind) ?? kind } }
}

export function errorResponse(error: ClientError): Response {
  const { status, retryable, retryAfterMs } = error
  const headers = new Headers()
  // OpenAI's clients repeat any 5xx unless told not to, and each repeat runs the agent's tools again.
  if (!retryable) headers.set('x-should-retry', 'false')
  if (retryAfterMs) headers.set('retry-after', String(Math.ceil(retryAfterMs / 1000)))
  if (status === 401) headers.set('www-authenticate', 'Bearer')
  return Response.json(errorBody(error), { status, headers })
}
