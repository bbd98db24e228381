/** One run of the official client's OAuth, from discovery to tokens. Only what must outlive it is stored. */
import { randomUUID } from 'node:crypto'
import type { OAuthClientProvider, OAuthDiscoveryState } from '@modelcontextprotocol/client'
import { noop } from '../../streams/signals.ts'
import type { Credentials } from './credentials.ts'
import type { OAuthClient } from './endpoint.ts'
import type { Secrets } from './secrets.ts'

export interface Flow {
  provider: OAuthClientProvider
  /** Where the user signs in, once the client has asked for that. */
  page(): URL
  /** Checks the address that the browser came back to. */
  readAnswer(back: URL): { authorizationCode: string; iss?: string }
}

export function createFlow(
  identity: { redirectUrl?: string; clientName?: string; clientMetadataUrl?: string },
  configured: OAuthClient,
  credentials: Credentials,
  secrets: Secrets,
): Flow {
  const { clientName = 'it-harness', clientMetadataUrl } = identity
  // The client takes a missing redirect for another kind of grant, even when it only refreshes.
  const redirectUrl = identity.redirectUrl ?? 'http://127.0.0.1/'
  const state = randomUUID()
  let verifier = ''
  let page: URL
  // Never stored, so that a server which moves to another authorization server is followed.
  let discovered: OAuthDiscoveryState | undefined

  const byHand: Pick<OAuthClientProvider, 'clientInformation'> = {
    // With the issuer, the client refuses to show this secret to another authorization server.
    clientInformation: () => ({
      client_id: configured.id!,
      client_secret: configured.secret,
      issuer: credentials.saved.issuer,
    }),
  }
  const registered: Pick<OAuthClientProvider, 'clientInformation' | 'saveClientInformation'> = {
    clientInformation() {
      const { client, tokens, redirectUrl: earlier } = credentials.saved
      return earlier === redirectUrl || (tokens?.refresh_token && !identity.redirectUrl) ? client : undefined
    },
    saveClientInformation: (client) => credentials.save({ client, redirectUrl, tokens: undefined }),
  }

  const provider: OAuthClientProvider = {
    ...(configured.id === undefined ? registered : byHand),
    redirectUrl,
    clientMetadataUrl,
    clientMetadata: {
      client_name: clientName,
      redirect_uris: [redirectUrl],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    },
    // Its warnings quote the authorization server's replies.
    sdkLogger: { debug: noop, warn: noop },
    state: () => state,
    tokens: () => credentials.saved.tokens,
    saveTokens: (tokens) => credentials.save({ tokens, issuer: tokens.issuer }),
    codeVerifier: () => verifier,
    saveCodeVerifier: (value) => secrets.addToken((verifier = value)),
    redirectToAuthorization: (url) => void (page = url),
    discoveryState: () => discovered,
    saveDiscoveryState: (value) => void (discovered = value),
    async invalidateCredentials(what) {
      if (what === 'client' || what === 'tokens') await credentials.save({ [what]: undefined })
    },
  }

  function readAnswer({ searchParams }: URL): ReturnType<Flow['readAnswer']> {
    if (searchParams.get('state') !== state)
      throw new Error('the redirect is not that of this sign-in: its state differs')
    const authorizationCode = searchParams.get('code')
    if (!authorizationCode) throw new Error(`the sign-in ended with ${searchParams.get('error') ?? 'no code'}`)
    secrets.addToken(authorizationCode)
    return { authorizationCode, iss: searchParams.get('iss') ?? undefined }
  }

  return { provider, page: () => page, readAnswer }
}
