/** What is stored of one server's OAuth: see "MCP tokens" in docs/formats.md. */
import { createHash } from 'node:crypto'
import type { StoredOAuthClientInformation, StoredOAuthTokens } from '@modelcontextprotocol/client'
import { assertVersion } from '../../storage/files.ts'
import type { Secrets } from './secrets.ts'
import type { TokenStore } from './token-store.ts'

export interface Saved {
  /** The authorization server that last gave tokens. */
  issuer?: string
  /** A client that registered itself, and the redirect that it registered. */
  client?: StoredOAuthClientInformation
  redirectUrl?: string
  tokens?: StoredOAuthTokens
}

export interface Credentials {
  /** As last loaded or saved. */
  readonly saved: Saved
  load(): Promise<void>
  save(changes: Saved): Promise<void>
  /** Runs `work` while no other process does. */
  alone<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T>
}

const FORMAT = 'it-harness-mcp-tokens'
const VERSION = 1

/** The name keeps two accounts at one address apart. The address is hashed, since it may hold a key. */
export function storeKey(server: string, url: URL): string {
  return `${server}@${url.host}#${createHash('sha256').update(url.href).digest('hex').slice(0, 16)}`
}

export function createCredentials(store: TokenStore, key: string, secrets: Secrets): Credentials {
  let saved: Saved = {}

  function remember(next: Saved): void {
    const { tokens, client } = (saved = next)
    const values = [tokens?.access_token, tokens?.refresh_token, tokens?.id_token, client?.client_secret]
    for (const value of values) secrets.addToken(value)
  }

  return {
    get saved() {
      return saved
    },
    async load() {
      const text = await store.get(key)
      remember(text ? parseSaved(text, `The token store's entry ${key}`) : {})
    },
    async save(changes) {
      remember({ ...saved, ...changes })
      await store.set(key, JSON.stringify({ format: FORMAT, version: VERSION, ...saved }))
    },
    async alone(work, signal) {
      const lock = await store.lock?.(key, signal)
      try {
        return await work()
      } finally {
        await lock?.release()
      }
    },
  }
}

function parseSaved(text: string, where: string): Saved {
  let entry: (Saved & { format?: string; version: number }) | undefined
  try {
    entry = JSON.parse(text.trim()) as typeof entry
  } catch {
    // The parser's message would quote a token.
  }
  if (entry?.format !== FORMAT) throw new Error(`${where} is damaged. Delete it, and sign in again.`)
  const { format: _, version, ...saved } = entry
  assertVersion(version, VERSION, where)
  return saved
}
