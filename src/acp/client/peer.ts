/** The connection to one process of an agent, which all of its sessions share. */
import type * as acp from '@agentclientprotocol/sdk'
import { describeError, HarnessError, parseJson } from 'it-harness'
import { ownInfo, type Sdk } from '../sdk.ts'
import { failure, type AgentProcess } from './process.ts'

export interface SessionListener {
  onUpdate(update: acp.SessionUpdate): void
  onPermission(request: acp.RequestPermissionRequest, withdrawn: AbortSignal): Promise<acp.RequestPermissionOutcome>
}

export interface Peer {
  agent: acp.ClientContext
  capabilities: acp.AgentCapabilities
  /** Whether it takes new turns. */
  readonly isUsable: boolean
  /** Fires when the process has gone, or is closed. */
  gone: AbortSignal
  /** Hears a session until the function that this returns is called. What nobody hears, such as a replay, is dropped. */
  listen(sessionId: string, listener: SessionListener): () => void
  /** While there are listeners, the agent's output is read only for as long as someone waits here. */
  readUntil<Value>(work: Promise<Value>): Promise<Value>
  /** For a request that should be quick, such as for a session. It rejects at the deadline, and with a HarnessError. */
  expect<Value>(response: Promise<Value>, what: string): Promise<Value>
  explain(thrown: unknown): HarnessError
  /** It gets no more turns, and is stopped as soon as those that it has are over. */
  retire(): void
}

const AUTH_REQUIRED = -32000

export async function connect(sdk: Sdk, child: AgentProcess, timeoutMs: number): Promise<Peer> {
  const listeners = new Map<string, SessionListener>()
  const gone = new AbortController()
  let readers = 0
  let wake = (): void => {}
  let isRetired = false

  // The SDK's own reader of lines takes all that comes, so a reader that stalls would not stall the agent.
  async function* messages(): AsyncGenerator<acp.AnyMessage> {
    for await (const line of child.lines) {
      const message = parse(line)
      if (!message) continue
      while (listeners.size > 0 && readers === 0) await new Promise<void>((resolve) => (wake = resolve))
      yield message
    }
    throw await child.ended
  }

  const source = messages()
  const connection = sdk
    .client()
    .onNotification('session/update', ({ params }) => listeners.get(params.sessionId)?.onUpdate(params.update))
    .onRequest('session/request_permission', async ({ params, signal }) => ({
      outcome: (await listeners.get(params.sessionId)?.onPermission(params, signal)) ?? { outcome: 'cancelled' },
    }))
    .connect({
      readable: new ReadableStream(
        { pull: async (controller) => controller.enqueue((await source.next()).value as acp.AnyMessage) },
        { highWaterMark: 0 },
      ),
      writable: new WritableStream({ write: (message) => child.write(JSON.stringify(message)) }),
    })
  void child.ended.then((ending) => gone.abort(ending))

  function stopIfDone(): void {
    if (isRetired && listeners.size === 0) child.stop('was stopped, because it no longer answered')
  }

  const peer: Peer = {
    agent: connection.agent,
    capabilities: {},
    gone: gone.signal,
    get isUsable() {
      return !isRetired && !child.isEnding
    },
    listen(sessionId, listener) {
      listeners.set(sessionId, listener)
      return () => {
        if (listeners.get(sessionId) === listener) listeners.delete(sessionId)
        wake()
        stopIfDone()
      }
    },
    readUntil(work) {
      readers++
      wake()
      return work.finally(() => readers--)
    },
    async expect(response, what) {
      let timer: NodeJS.Timeout | undefined
      const late = new Promise<never>((_, reject) => {
        timer = setTimeout(() => {
          reject(failure('timeout', `The agent did not ${what} in ${timeoutMs} ms.`))
          peer.retire()
        }, timeoutMs)
      })
      try {
        return await peer.readUntil(Promise.race([response, late]))
      } catch (thrown) {
        throw peer.explain(thrown)
      } finally {
        clearTimeout(timer)
      }
    },
    explain(thrown) {
      if (thrown instanceof HarnessError) return thrown
      const { code, data } = thrown as { code?: number; data?: { kind?: unknown; details?: unknown } }
      const kind = code === AUTH_REQUIRED ? 'auth' : typeof data?.kind === 'string' ? data.kind : 'agent_failed'
      const details = typeof data?.details === 'string' ? `: ${data.details}` : ''
      return failure(kind, child.hideSecrets(`The agent failed: ${describeError(thrown)}${details}`))
    },
    retire() {
      isRetired = true
      stopIfDone()
    },
  }

  try {
    const offer: acp.InitializeRequest = {
      protocolVersion: sdk.PROTOCOL_VERSION,
      clientInfo: ownInfo(),
      clientCapabilities: {},
    }
    const greeting = peer.agent.request('initialize', offer)
    const { protocolVersion, agentCapabilities } = await peer.expect(greeting, 'start')
    if (protocolVersion !== sdk.PROTOCOL_VERSION) {
      throw failure('agent_failed', `The agent speaks version ${protocolVersion} of ACP, not ${sdk.PROTOCOL_VERSION}.`)
    }
    peer.capabilities = agentCapabilities ?? {}
    return peer
  } catch (thrown) {
    peer.retire()
    throw thrown
  }
}

/** Many programs also log to their output. A long id in a call keeps its digits, so a person approves the real one. */
function parse(line: string): acp.AnyMessage | undefined {
  const message = parseJson(line) as acp.AnyMessage | undefined
  return message?.jsonrpc === '2.0' ? message : undefined
}
