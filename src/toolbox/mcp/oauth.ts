/**
 * OAuth for one server, as a `fetch`. The official client does discovery, registration and the exchanges. Its transport
 * would run them once for each refused request, and parallel calls would then spend one refresh token twice.
 */
import type { FetchLike } from '@modelcontextprotocol/client'
import { describeError } from '../../frames/errors.ts'
import { raceSignal } from '../../streams/signals.ts'
import { createCredentials, storeKey } from './credentials.ts'
import { webPage } from './elicitation.ts'
import type { OAuthClient } from './endpoint.ts'
import { createFlow } from './oauth-flow.ts'
import type { Sdk } from './sdk.ts'
import type { Secrets } from './secrets.ts'
import type { TokenStore } from './token-store.ts'

export interface SignIn {
  /** Where the authorization server sends the user's browser back to. */
  redirectUrl: string
  /** Sends the user to `url`, and gives the whole address that the browser came back to. */
  authorize(url: URL, context: { server: string; signal: AbortSignal }): Promise<string | URL>
}

/** Without `authorize`, stored tokens are used and refreshed, and nobody is asked to sign in. */
export interface McpOAuth extends Partial<SignIn> {
  /** By default tokens are kept in memory, until `close()`. */
  store?: TokenStore
  /** The name on the consent page: `it-harness` by default. */
  clientName?: string
  /** The https address of your client's metadata document. A server that takes one needs no registration. */
  clientMetadataUrl?: string
}

export interface OAuthContext {
  server: string
  url: URL
  client: OAuthClient
  secrets: Secrets
  /** Fires when the connection closes. */
  signal: AbortSignal
  /** Runs what waits for a person. */
  withoutDeadline<T>(work: () => Promise<T>): Promise<T>
}

interface Challenge {
  scope?: string
  resourceMetadataUrl?: URL
  needsMoreScope: boolean
  /** The access token that was refused. */
  refused?: string
  /** False for a stream in the background, and for the end of a session. */
  mayAsk: boolean
}

/** The server refused the request, and so it did not run. */
export class NotAuthorized extends Error {}

const MAX_SENDS = 4

/** Gives the function that adds authorization to a `fetch`. */
export function createOAuth(sdk: Sdk, options: McpOAuth, context: OAuthContext): (send: FetchLike) => FetchLike {
  const { server, url, client, secrets, signal } = context
  const credentials = createCredentials(options.store ?? new Map(), storeKey(server, url), secrets)
  const accessToken = (): string | undefined => credentials.saved.tokens?.access_token
  let loading: Promise<void> | undefined
  let renewing: Promise<boolean> | undefined
  let scope = client.scope

  /** Gets another token. It says false when another process had done so. */
  async function renew({
    needsMoreScope,
    resourceMetadataUrl,
    refused,
    mayAsk,
    ...challenge
  }: Challenge): Promise<boolean> {
    scope = sdk.computeScopeUnion(scope, needsMoreScope ? credentials.saved.tokens?.scope : undefined, challenge.scope)
    const flow = createFlow(options, client, credentials, secrets)
    // The entry's headers are for the server alone, and so this is the bare fetch.
    const fetchFn: FetchLike = (address, init) => fetch(address, { ...init, signal })
    const request = { serverUrl: url, resourceMetadataUrl, scope, fetchFn }
    const outcome = await credentials.alone(async () => {
      await credentials.load()
      if (accessToken() && accessToken() !== refused) return 'RENEWED ELSEWHERE'
      const canRefresh = credentials.saved.tokens?.refresh_token && !needsMoreScope
      if (!canRefresh && !(mayAsk && options.authorize)) return 'REDIRECT'
      return sdk.auth(flow.provider, { ...request, forceReauthorization: needsMoreScope })
    }, signal)
    if (outcome !== 'REDIRECT') return outcome === 'AUTHORIZED'
    if (!mayAsk || !options.authorize) throw new Error('it needs the user to sign in, which takes oauth.authorize')

    const asked = (): Promise<string | URL> => options.authorize!(webPage(flow.page()), { server, signal })
    const back = await context.withoutDeadline(() => raceSignal(asked(), signal))
    await sdk.auth(flow.provider, { ...request, ...flow.readAnswer(new URL(back, options.redirectUrl)) })
    return true
  }

  function load(): Promise<void> {
    return credentials.load().catch((thrown: unknown) => {
      throw new NotAuthorized(`Its tokens cannot be read: ${describeError(thrown)}`)
    })
  }

  function renewOnce(challenge: Challenge): Promise<boolean> {
    return (renewing ??= renew(challenge)
      .catch((thrown: unknown) => {
        // The client quotes a reply that it cannot read, and that may hold a token which is not known here yet.
        throw new NotAuthorized(`Authorization failed: ${describeError(thrown).replace(/ Raw body: .*|, ".*/s, '')}`)
      })
      .finally(() => (renewing = undefined)))
  }

  return (send) => async (address, init) => {
    await (loading ??= load())
    const renewedFor = new Set<number>()
    for (let sends = 1; ; sends++) {
      const token = accessToken()
      const headers = new Headers(init?.headers)
      if (token) headers.set('authorization', `Bearer ${token}`)
      const response = await send(address, { ...init, headers })
      const { status } = response
      const { error, ...challenge } = sdk.extractWWWAuthenticateParams(response)
      const needsMoreScope = status === 403 && error === 'insufficient_scope'
      if ((status !== 401 && !needsMoreScope) || renewedFor.has(status) || sends === MAX_SENDS) return response
      await response.body?.cancel()
      if (accessToken() !== token) continue
      const mayAsk = init?.method === 'POST' && headers.get('mcp-method') !== 'subscriptions/listen'
      const renewal = renewOnce({ ...challenge, needsMoreScope, refused: token, mayAsk })
      if (await raceSignal(renewal, init?.signal ?? undefined)) renewedFor.add(status)
    }
  }
}
