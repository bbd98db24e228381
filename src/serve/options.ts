import { assertFunction, assertPositive } from '../core/checks.ts'
import type { Stage } from '../core/types.ts'
import type { ErrorContent } from '../frames/types.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import type { ApiKeys } from './access.ts'
import { MAX_BODY_BYTES } from './body.ts'
import type { ChatOptions, Identify } from './chat/options.ts'
import type { RetractionOptions } from './views.ts'

export interface ServerOptions extends RetractionOptions {
  /** By the model name that clients use. Any stage will do. */
  agents: Readonly<Record<string, Stage>>
  /** Without any, the server listens on loopback only. */
  apiKeys?: ApiKeys
  /** The web pages that may call the server, such as `https://app.example.com`. */
  allowedOrigins?: readonly string[]
  /** Settings of the operator's that a client may send all the same, such as `serviceTier` or `decisions`. */
  allowedSettings?: readonly string[]
  /** Shows the agent's own tool calls, reasoning and events to UI, AG-UI and WebSocket clients. Off by default. */
  showWork?: boolean
  /**
   * Makes the server keep the conversations of the UI and AG-UI routes, as `chatHandler` does, for each key.
   * With `identify`, it keeps them for each user of a key. Off by default.
   */
  chats?: boolean | (ChatOptions & { identify?: Identify<any> })
  /** 10 MiB by default. */
  maxBodyBytes?: number
  /** 1,000 by default. An open WebSocket counts as one. */
  maxConcurrentRuns?: number
  /** How many of those one key may hold. By default, all of them. */
  maxRunsPerKey?: number
  /** A prefix for every route, such as `/api/agents`. None by default. */
  basePath?: string
  /** Hears each failure in full, which a client never does. By default it goes to stderr as a line of JSON. */
  onError?(error: ErrorContent, context: { model?: string; client?: string }): void
  /** Times the heartbeats of streams, stalled clients, and how long an agent's unseen work is kept. */
  clock?: Clock
}

export type Settled = Required<ServerOptions>

export function settleOptions(options: ServerOptions): Settled {
  const agents = options?.agents
  if (typeof agents !== 'object' || agents === null || Array.isArray(agents) || Object.keys(agents).length === 0) {
    throw new TypeError('createServer: agents must be a record from model name to agent, with at least one')
  }
  // Other unknown options are harmless, but this slip would leave the server open.
  const misspelt = Object.keys(options).find((key) => key !== 'apiKeys' && /^(api_?)?keys?$/i.test(key))
  if (misspelt) throw new TypeError(`createServer: there is no option ${misspelt}. Keys go in apiKeys.`)
  const settled: Settled = {
    agents,
    apiKeys: options.apiKeys ?? [],
    allowedOrigins: options.allowedOrigins ?? [],
    allowedSettings: options.allowedSettings ?? [],
    buffer: options.buffer ?? false,
    showWork: options.showWork ?? false,
    chats: options.chats ?? false,
    maxBodyBytes: options.maxBodyBytes ?? MAX_BODY_BYTES,
    maxConcurrentRuns: options.maxConcurrentRuns ?? 1000,
    maxRunsPerKey: options.maxRunsPerKey ?? Infinity,
    basePath: options.basePath?.replace(/\/$/, '') ?? '',
    onError: options.onError ?? ((error, context) => console.error(JSON.stringify({ ...context, error }))),
    clock: options.clock ?? systemClock,
  }
  for (const [name, agent] of Object.entries(agents)) assertFunction(agent, `createServer: the agent ${name}`)
  for (const key of ['allowedOrigins', 'allowedSettings'] as const) {
    if (!Array.isArray(settled[key])) throw new TypeError(`createServer: ${key} must be an array`)
  }
  assertPositive(settled.maxBodyBytes, 'createServer: maxBodyBytes')
  assertPositive(settled.maxConcurrentRuns, 'createServer: maxConcurrentRuns')
  assertPositive(settled.maxRunsPerKey, 'createServer: maxRunsPerKey')
  if (!/^(\/[\w.~@-]+)*$/.test(settled.basePath)) {
    throw new TypeError(`createServer: basePath must be a path such as /api/agents, not ${settled.basePath}`)
  }
  assertFunction(settled.onError, 'createServer: onError')
  return settled
}
