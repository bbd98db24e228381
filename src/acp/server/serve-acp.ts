import { isAbsolute } from 'node:path'
import { Readable, type Writable } from 'node:stream'
import type * as acp from '@agentclientprotocol/sdk'
import { describeError, onAbort, type Result } from 'it-harness'
import { readSession, type History } from 'it-harness/sessions'
import { EVERY_KIND } from '../content.ts'
import { loadSdk, ownInfo, type Sdk } from '../sdk.ts'
import { openSession, type AgentPerSession, type ServedStage, type Session } from './session.ts'

export interface ServeAcpOptions {
  /**
   * The store that the agent keeps its conversations in. Each prompt then names its `session`, and the client can load
   * one. Without it, a conversation is kept in memory, and the stage is sent all of it each time.
   */
  sessions?: Pick<History, 'read'>
  /** A random one by default. */
  newSessionId?(): string
  /** stdin by default. */
  input?: Readable
  /** stdout by default. All else that is written there, as by `console.log`, then goes to stderr. */
  output?: Writable
  /** Stops serving, as the end of the input does. */
  signal?: AbortSignal
}

const INTERNAL_ERROR = -32603

const STOP_REASONS: Partial<Record<string, acp.StopReason>> = {
  aborted: 'cancelled',
  max_tokens: 'max_tokens',
  max_iterations: 'max_turn_requests',
  budget: 'max_turn_requests',
  refusal: 'refusal',
  blocked: 'refusal',
}

/**
 * Serves a stage to an editor, over the Agent Client Protocol. It resolves when the client has left, its runs have
 * settled and its sessions are closed. Give `{ open }` to make an agent for each session's folder.
 *
 * @example
 * await serveAcp(agent({ model, tools, sessions }), { sessions })
 */
export async function serveAcp(served: ServedStage | AgentPerSession, options: ServeAcpOptions = {}): Promise<void> {
  if (typeof served !== 'function' && typeof served?.open !== 'function') {
    throw new TypeError('serveAcp: give a stage, or { open } with a function that makes one')
  }
  const { sessions: store, newSessionId = () => crypto.randomUUID(), signal } = options
  const { input = process.stdin, output = process.stdout } = options
  const { writable, restore } = takeOver(output)
  const sessions = new Map<string, Promise<Session>>()
  const closing = new Set<Promise<void>>()

  function close(id: string): Promise<void> {
    const session = sessions.get(id)
    sessions.delete(id)
    const closed = Promise.resolve(session?.then((each) => each.close())).finally(() => closing.delete(closed))
    closing.add(closed)
    return closed
  }

  try {
    const sdk = await loadSdk()
    const { RequestError } = sdk

    function find(id: string): Promise<Session> {
      return sessions.get(id) ?? Promise.reject(RequestError.sessionNotFound(id))
    }

    async function open(id: string, { cwd, mcpServers = [] }: SessionRequest): Promise<Session> {
      if (!isAbsolute(cwd)) throw RequestError.invalidParams(undefined, 'cwd must be an absolute path')
      connection.signal.throwIfAborted()
      const settings = { id, cwd, mcpServers, connection, isStored: store !== undefined }
      const opening = close(id).then(() => openSession(served, settings))
      sessions.set(id, opening)
      return opening.catch((thrown: unknown) => {
        sessions.delete(id)
        throw new RequestError(INTERNAL_ERROR, describeError(thrown))
      })
    }

    async function load(params: SessionRequest & { sessionId: string }, replays: boolean): Promise<object> {
      const { sessionId } = params
      const { messages = [] } = store ? await readSession(store, sessionId) : {}
      // One that has had no prompt yet has nothing stored.
      if (!store || (messages.length === 0 && !sessions.has(sessionId))) throw RequestError.sessionNotFound(sessionId)
      const { view } = await open(sessionId, params)
      if (replays) await view.replay(messages)
      return {}
    }

    const connection: acp.AgentConnection = sdk
      .agent()
      .onRequest('initialize', () => ({
        protocolVersion: sdk.PROTOCOL_VERSION,
        agentInfo: ownInfo(),
        agentCapabilities: {
          loadSession: store !== undefined,
          promptCapabilities: EVERY_KIND,
          mcpCapabilities: { http: true },
          sessionCapabilities: { close: {}, ...(store && { resume: {} }) },
        },
      }))
      .onRequest('session/new', async ({ params }) => {
        const sessionId = newSessionId()
        await open(sessionId, params)
        return { sessionId }
      })
      .onRequest('session/load', ({ params }) => load(params, true))
      .onRequest('session/resume', ({ params }) => load(params, false))
      .onRequest('session/close', ({ params }) => close(params.sessionId))
      .onRequest('session/prompt', async ({ params, signal: withdrawn }) => {
        const session = await find(params.sessionId)
        return toResponse(sdk, await session.prompt(params.prompt, withdrawn))
      })
      .onNotification('session/cancel', async ({ params }) => (await sessions.get(params.sessionId))?.cancel())
      .connect(sdk.ndJsonStream(writable, Readable.toWeb(input) as ReadableStream<Uint8Array>))

    const stopListening = onAbort(signal, () => connection.close())
    await connection.closed
    stopListening()
    await Promise.allSettled([...closing, ...[...sessions.keys()].map(close)])
    const reason: unknown = connection.signal.reason
    if (reason instanceof sdk.MessageTooLargeError) throw reason
  } finally {
    restore()
  }
}

type SessionRequest = Pick<acp.ResumeSessionRequest, 'cwd' | 'mcpServers'>

/** `usage` is a field of the protocol's draft, which other clients ignore. */
function toResponse(sdk: Sdk, { reason, error, usage }: Result): acp.PromptResponse & { usage: object } {
  if (error) throw new sdk.RequestError(INTERNAL_ERROR, error.message, { kind: error.kind })
  const { inputTokens, outputTokens } = usage
  return {
    stopReason: STOP_REASONS[reason] ?? 'end_turn',
    usage: {
      inputTokens,
      outputTokens,
      totalTokens: inputTokens + outputTokens,
      cachedReadTokens: usage.cacheReadTokens,
      cachedWriteTokens: usage.cacheWriteTokens,
      thoughtTokens: usage.reasoningTokens,
    },
  }
}

/** Until `restore`, the protocol alone reaches stdout: one line from a tool's `console.log` would corrupt it. */
function takeOver(output: Writable): { writable: WritableStream<Uint8Array>; restore(): void } {
  const write = output.write.bind(output)
  const ignore = (): void => {} // The write that failed reports it.
  const writable = new WritableStream<Uint8Array>({
    write: (bytes) => new Promise((resolve, reject) => write(bytes, (error) => (error ? reject(error) : resolve()))),
  })
  output.on('error', ignore)
  if (output !== process.stdout) return { writable, restore: () => output.off('error', ignore) }
  output.write = process.stderr.write.bind(process.stderr)
  return { writable, restore: () => (output.write = write) }
}
