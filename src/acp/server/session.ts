/** One session of a client: its agent, its MCP servers and its prompts. */
import type * as acp from '@agentclientprotocol/sdk'
import {
  APPROVER,
  mapRequest,
  message,
  param,
  start,
  text,
  wrap,
  type Approver,
  type Result,
  type RunHandle,
  type Stage,
  type Tool,
} from 'it-harness'
import { connectMcp, type McpServerConfig } from 'it-harness/mcp'
import { history, memorySessions } from 'it-harness/sessions'
import { fromAcpBlock } from '../content.ts'
import { settlePending } from './settle-pending.ts'
import { createView, type View } from './view.ts'

/** What a client asks for when it opens a session. */
export interface AcpSession {
  id: string
  /** The project's folder. */
  cwd: string
  /** The servers that the client names, for `connectMcp`. Absent when it names none. */
  mcp?: { mcpServers: Record<string, McpServerConfig> }
  /** Asks the person at the editor. Give it to your agent, so that a run goes on through an approval. */
  approve: Approver
}

/** Any stage. With `listTools`, as an agent has, the client also sees each call's files and diff. */
export type ServedStage = Stage & { listTools?(): readonly Tool[] }

/** Makes an agent for each session. It is closed with the session. */
export interface AgentPerSession {
  open(session: AcpSession): Promise<OpenedStage> | OpenedStage
}

export type OpenedStage = ServedStage & { close?(): unknown }

export interface Session {
  view: View
  prompt(blocks: acp.ContentBlock[], signal: AbortSignal): Promise<Result>
  cancel(): void
  close(): Promise<void>
}

export interface SessionOptions {
  id: string
  cwd: string
  mcpServers: acp.McpServer[]
  connection: acp.AgentConnection
  /** The stage keeps the conversation of a run that names a session. */
  isStored: boolean
}

export async function openSession(served: ServedStage | AgentPerSession, options: SessionOptions): Promise<Session> {
  const { id, cwd, mcpServers, connection, isStored } = options
  const view = createView(connection, id, () => [...(agent.listTools?.() ?? []), ...(servers?.tools ?? [])])
  const approve: Approver = (call, { signal }) => view.ask(call, signal)
  const mcp = toMcpConfig(mcpServers, cwd)
  const isShared = typeof served === 'function'
  const agent: OpenedStage = isShared ? served : await served.open({ id, cwd, mcp, approve })
  if (typeof agent !== 'function') throw new TypeError('serveAcp: open must give a stage')
  const servers = isShared && mcp ? await connectMcp(mcp, { workspaceFolder: cwd }) : undefined

  const unnamed = mapRequest(({ messages, params }) => ({ messages, params: { ...params, session: undefined } }))
  const stage = wrap(
    agent,
    (inner) => (input, run) => inner(input, APPROVER.provide(run, approve)),
    settlePending(view.ask, () => servers?.tools ?? []),
    ...(isStored ? [] : [history(memorySessions(), { recover: false }), unnamed]),
  )
  const runs = new Set<RunHandle>()
  let latest: Promise<unknown> = Promise.resolve()

  async function watch(run: RunHandle): Promise<Result> {
    try {
      for await (const frame of run) await view.show(frame)
      const result = await run
      await view.closeCalls()
      // The protocol has a reason for the end of a turn, and no place for words about it.
      if (result.detail && result.reason !== 'aborted') await view.show(text(`\n\n${result.detail}`))
      return result
    } finally {
      runs.delete(run)
    }
  }

  function prompt(blocks: acp.ContentBlock[], signal: AbortSignal): Promise<Result> {
    const content = blocks.map(fromAcpBlock).filter((block) => block.type !== 'text' || block.text !== '')
    const run = start(stage, [param('session', id), message({ role: 'user', content })], { signal })
    runs.add(run)
    const watched = latest.then(() => watch(run))
    latest = watched.catch(() => {})
    return watched
  }

  const cancel = (): void => runs.forEach((run) => run.cancel('The client cancelled the prompt'))

  async function close(): Promise<void> {
    cancel()
    await latest
    await (isShared ? servers?.close() : agent.close?.())
  }

  return { view, prompt, cancel, close }
}

function toMcpConfig(servers: acp.McpServer[], cwd: string): AcpSession['mcp'] {
  const byName = (pairs: { name: string; value: string }[]): Record<string, string> =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]))
  const toConfig = (server: acp.McpServer): McpServerConfig =>
    'command' in server
      ? { command: server.command, args: server.args, env: byName(server.env), cwd }
      : { type: server.type, url: server.url, headers: byName(server.headers) }
  if (servers.length === 0) return undefined
  return { mcpServers: Object.fromEntries(servers.map((server) => [server.name, toConfig(server)])) }
}
