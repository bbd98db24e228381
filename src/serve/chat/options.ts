import { assertFunction, assertPositive } from '../../core/checks.ts'
import type { Stage, WithContext } from '../../core/types.ts'
import type { DurableClient } from '../../durable/client-types.ts'
import type { Params } from '../../frames/params.ts'
import type { ErrorContent } from '../../frames/types.ts'
import type { History, Locker, SessionStore } from '../../sessions/store.ts'
import { systemClock, type Clock } from '../../streams/clock.ts'
import { noop } from '../../streams/signals.ts'
import { MAX_BODY_BYTES } from '../body.ts'
import type { Slots } from '../slots.ts'
import type { RetractionOptions } from '../views.ts'
import { durableRunner, localRunner, type Runner } from './runners.ts'

/** Who a request is from. */
export type ChatUser<Context = unknown> = WithContext<Context> & {
  /** A lasting id. Chats are kept under it. It is `request.params.client`, except on a server, where that names the key. */
  user: string
  /** Settings for the run, such as `systemSuffix` and `metadata`. */
  settings?: Params
}

/** Gives nothing for a 401, or a response of your own. To read the body, read `request.clone()`. */
export type Identify<Context = unknown> = (
  request: Request,
) => ChatUser<Context> | Response | null | undefined | Promise<ChatUser<Context> | Response | null | undefined>

/** The options that `chatHandler` shares with a server's `chats`. */
export interface ChatOptions {
  /** Where chats are kept. By default it is the agent's own `sessions`. With `durable`, give the workers' store. */
  sessions?: SessionStore
  /** The page's version of `ai`: 7 by default. The header `x-ai-sdk` says it for one request. */
  aiSdk?: 6 | 7
  /** A run that no page has followed for this long is ended: 5 minutes by default. A durable run goes on. */
  abandonAfterMs?: number
  /** How much of one run is held for pages that attach again, as JSON. Past it the run is ended: 16 Mi by default. */
  maxBufferCharacters?: number
}

export interface ChatHandlerOptions<Context = unknown> extends ChatOptions, RetractionOptions {
  /** An agent or any other stage. With `durable`, the name of one of the workers' agents. */
  agent: Stage<Context> | string
  identify: Identify<NoInfer<Context>>
  /** Runs happen on its workers, so any host can answer for any chat. */
  durable?: DurableClient
  /** Where the handler is mounted: `/api/chat` by default, as for `useChat`. */
  basePath?: string
  /** `ui`, the default, is for `useChat`, and `ag-ui` for AG-UI clients. */
  protocol?: 'ui' | 'ag-ui'
  /** Keeps the chats of several agents apart in one store: `default` by default. */
  name?: string
  /** With false, the page gets no tool calls, reasoning or passing events, and so no approvals. True by default. */
  showWork?: boolean
  /** 10 MiB by default. */
  maxBodyBytes?: number
  /** 1,000 by default. */
  maxConcurrentRuns?: number
  /** How many of those one user may have: 10 by default. */
  maxRunsPerUser?: number
  /** For a platform that freezes after a response, such as `after` in Next.js. It is given each run. */
  waitUntil?(work: Promise<unknown>): void
  /** Hears each failure in full, which a page never does. By default it goes to the console as a line of JSON. */
  onError?(error: ErrorContent, context: { user?: string; chat?: string }): void
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

export interface ChatSettings extends Required<RetractionOptions> {
  name: string
  store: SessionStore
  runner: Runner
  slots: Slots
  aiSdk: 6 | 7
  showWork: boolean
  abandonAfterMs: number
  maxCharacters: number
  maxBodyBytes: number
  clock: Clock
  waitUntil?(work: Promise<unknown>): void
  report(error: ErrorContent, context: { user?: string; chat?: string }): void
}

export function settleChats(
  options: Omit<ChatHandlerOptions<any>, 'identify'>,
  slots: Slots,
  where: string,
): ChatSettings {
  const { agent, durable, name = 'default', aiSdk = 7, showWork = true, buffer = false, clock = systemClock } = options
  const { abandonAfterMs = 300_000, maxBufferCharacters = 16 * 1024 * 1024, maxBodyBytes = MAX_BODY_BYTES } = options
  const { waitUntil, onError = (error, context) => console.error(JSON.stringify({ ...context, error })) } = options
  if (!durable) assertFunction(agent, `${where}: agent, unless it names one of a \`durable\` client's,`)
  else if (typeof agent !== 'string')
    throw new TypeError(`${where}: with durable, agent is the name that the workers have for it`)
  if (aiSdk !== 6 && aiSdk !== 7) throw new TypeError(`${where}: aiSdk must be 6 or 7, not ${String(aiSdk)}`)
  assertPositive(abandonAfterMs, `${where}: abandonAfterMs`)
  assertPositive(maxBufferCharacters, `${where}: maxBufferCharacters`)
  assertPositive(maxBodyBytes, `${where}: maxBodyBytes`)
  assertFunction(onError, `${where}: onError`)

  const own = (agent as { sessions?: History & Locker }).sessions
  const store = (options.sessions ?? own) as SessionStore | undefined
  if (!store)
    throw new TypeError(`${where}: chats need a store. Give the agent \`sessions\`, such as memorySessions().`)
  if (own && own !== store)
    throw new TypeError(`${where}: sessions must be the agent's own store. Leave the option out.`)
  for (const method of ['append', 'read', 'lock'] as const)
    assertFunction(store[method], `${where}: the store's ${method}`)

  const runner = typeof agent === 'string' ? durableRunner(durable!, agent) : localRunner(agent, store, clock)
  // A logger that fails must not fail the request.
  const report: ChatSettings['report'] = (error, context) =>
    void new Promise((resolve) => resolve(onError(error, context))).catch(noop)
  const limits = { abandonAfterMs, maxCharacters: maxBufferCharacters, maxBodyBytes }
  return { name, store, runner, slots, aiSdk, showWork, buffer, clock, waitUntil, report, ...limits }
}
