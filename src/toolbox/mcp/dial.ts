/** Opens a session in whichever revision the server speaks. */
import type { FetchLike } from '@modelcontextprotocol/client'
import { describeError } from '../../frames/errors.ts'
import { raceSignal } from '../../streams/signals.ts'
import type { Endpoint } from './endpoint.ts'
import { httpTransport } from './http.ts'
import { NotAuthorized } from './oauth.ts'
import type { Sdk } from './sdk.ts'
import { createSession, type Session, type SessionOptions } from './session.ts'
import { stdioTransport } from './stdio.ts'
import type { Wire } from './wire.ts'

export interface DialOptions extends SessionOptions {
  probeMs: number
  streamWaitMs: number
  createWire(): Wire
  authorized(send: FetchLike): FetchLike
}

/** `probe` is `auto` with a short wait, since some older servers never answer a method that they do not know. */
type Attempt = 'probe' | 'legacy' | 'auto'

/** On stdio the older handshake goes first: a probe ends some servers, and its wait cannot be told from a slow start. */
const ORDER: Record<'http' | 'stdio', Attempt[]> = { http: ['probe', 'legacy', 'auto'], stdio: ['legacy', 'auto'] }

function impatientFetch({ probeMs, clock }: DialOptions): FetchLike {
  return (url, init) => {
    if (new Headers(init?.headers).get('mcp-method') !== 'server/discover') return fetch(url, init)
    const late = new AbortController()
    const callOff = clock.after(probeMs, () => late.abort())
    return raceSignal(fetch(url, init), late.signal).finally(callOff)
  }
}

/** `prepare` runs on the open session, under the same signal. If anything fails, no session is left open. */
export async function dial(
  sdk: Sdk,
  endpoint: Endpoint,
  options: DialOptions,
  prepare: (session: Session) => Promise<void>,
  signal: AbortSignal,
): Promise<Session> {
  function create(attempt: Attempt): Session {
    const wire = options.createWire()
    const transport =
      'url' in endpoint
        ? httpTransport(
            sdk,
            endpoint,
            wire,
            options.authorized(attempt === 'probe' ? impatientFetch(options) : fetch),
            options.streamWaitMs,
          )
        : stdioTransport(sdk, endpoint, wire)
    return createSession(sdk, transport, attempt === 'legacy' ? 'legacy' : 'auto', options)
  }

  function mayWorkOtherwise(attempt: Attempt, thrown: unknown): boolean {
    const { code, status, cause } = Object(thrown) as { code?: unknown; status?: unknown; cause?: unknown }
    if (attempt === 'legacy') return thrown instanceof sdk.ProtocolError || status === 400
    return attempt === 'probe' && code === sdk.SdkErrorCode.EraNegotiationFailed && !(cause instanceof NotAuthorized)
  }

  for (const attempts = [...ORDER[('url' in endpoint) ? 'http' : 'stdio']]; ;) {
    signal.throwIfAborted()
    const attempt = attempts.shift()!
    const session = create(attempt)
    try {
      await raceSignal(session.connect(), signal)
      await raceSignal(prepare(session), signal)
      return session
    } catch (thrown) {
      const hadConnected = session.client.getServerCapabilities() !== undefined
      await session.close()
      if (!hadConnected && mayWorkOtherwise(attempt, thrown)) continue
      throw new Error(describeFailure(thrown) + session.lastWords())
    }
  }
}

/** With the status or the cause, which the client's messages leave out. They may quote a secret. */
export function describeFailure(thrown: unknown): string {
  const { cause, status } = Object(thrown) as { cause?: unknown; status?: unknown }
  if (cause instanceof NotAuthorized) return cause.message
  const detail = typeof status === 'number' ? `HTTP ${status}` : cause ? describeError(cause) : ''
  const advice = status === 401 ? ' It needs a valid Authorization header, or the option oauth.' : ''
  return `${describeError(thrown)}${detail && ` (${detail})`}${advice}`
}
