/** One client on one transport. A connection has one session after another. */
import type { Client, Transport } from '@modelcontextprotocol/client'
import { sleep, type Clock } from '../../streams/clock.ts'
import { noop, raceSignal } from '../../streams/signals.ts'
import { elicit, type Elicit, type Question } from './elicitation.ts'
import { NO_TIMEOUT, type Sdk } from './sdk.ts'

export interface SessionOptions {
  server: string
  clock: Clock
  onElicitation?: Elicit
  onToolsChanged(session: Session): void
  /** It ended without having been closed or retired. */
  onLost(session: Session): void
}

export interface Session {
  client: Client
  /** Only an `open` one takes new requests. A `retired` one closes when its last request has settled. */
  readonly state: 'new' | 'open' | 'retired' | 'closed'
  /** What a server on stdio wrote before it ended, which is usually the reason. */
  lastWords(): string
  connect(): Promise<void>
  run<T>(work: (client: Client) => Promise<T>): Promise<T>
  retire(): void
  close(): Promise<void>
}

const MAX_LISTEN_WAIT_MS = 60_000

/** `legacy` is the handshake of 2025-11-25 and before. `auto` first asks whether the server speaks 2026-07-28. */
export function createSession(
  sdk: Sdk,
  transport: Transport & { stderr?: string },
  mode: 'legacy' | 'auto',
  { server, clock, onElicitation, onToolsChanged, onLost }: SessionOptions,
): Session {
  const capabilities = onElicitation ? { elicitation: { form: { applyDefaults: true }, url: {} } } : {}
  const client = new sdk.Client({ name: 'it-harness', version: '1' }, { capabilities, versionNegotiation: { mode } })
  const ended = new AbortController()
  let state: Session['state'] = 'new'
  let running = 0
  /** The older revision does not say which call a question belongs to, so it is withdrawn when no call is left. */
  let busy = new AbortController()

  client.setNotificationHandler('notifications/tools/list_changed', () => onToolsChanged(session))
  client.onclose = () => {
    const wasOpen = state === 'open'
    void close()
    if (wasOpen) onLost(session)
  }
  if (onElicitation) {
    client.setRequestHandler('elicitation/create', ({ params }, { mcpReq }) => {
      const signal = AbortSignal.any([mcpReq.signal, busy.signal])
      return raceSignal(elicit(onElicitation, server, params as Question, signal), signal)
    })
  }

  async function connect(): Promise<void> {
    await client.connect(transport, { timeout: NO_TIMEOUT })
    if (state !== 'new') throw new Error('Connection closed')
    state = 'open'
    const mustSubscribe = client.getProtocolEra() === 'modern' && client.getServerCapabilities()?.tools?.listChanged
    if (mustSubscribe) listen().catch(noop)
  }

  /** In 2026-07-28 changes come on a stream that the client opens, and opens again when a proxy or a restart ends it. */
  async function listen(): Promise<void> {
    for (let waitMs = 1000; ; waitMs = Math.min(2 * waitMs, MAX_LISTEN_WAIT_MS)) {
      try {
        const { closed } = await client.listen({ toolsListChanged: true })
        onToolsChanged(session) // Nothing was heard until now.
        waitMs = 1000
        await closed
      } catch (thrown) {
        if (thrown instanceof sdk.ProtocolError && thrown.code === sdk.METHOD_NOT_FOUND) return
      }
      await sleep(waitMs, ended.signal, clock)
    }
  }

  async function run<T>(work: (client: Client) => Promise<T>): Promise<T> {
    running++
    try {
      return await work(client)
    } finally {
      if (--running === 0) {
        busy.abort()
        busy = new AbortController()
        if (state === 'retired') void close()
      }
    }
  }

  function retire(): void {
    if (state === 'open') state = 'retired'
    if (running === 0) void close()
  }

  function close(): Promise<void> {
    state = 'closed'
    ended.abort()
    return transport.close()
  }

  const session: Session = {
    client,
    get state() {
      return state
    },
    lastWords: () => (transport.stderr?.trim() ? ` It wrote: ${transport.stderr.trim()}` : ''),
    connect,
    run,
    retire,
    close,
  }
  return session
}
