import { assertPositive } from '../../core/checks.ts'
import type { Extension } from '../../parts/extension.ts'
import { describeError } from '../../frames/errors.ts'
import { systemClock, type Clock } from '../../streams/clock.ts'
import { onAbort } from '../../streams/signals.ts'
import type { Tool } from '../../parts/tool.ts'
import { createWarn, type WarningOptions } from '../warnings.ts'
import { readServers, toEndpoint, type McpConfig } from './config.ts'
import { createConnection, type Connection } from './connection.ts'
import { createSpecReader, mcpTool, uniqueName } from './mcp-tool.ts'
import { loadSdk } from './sdk.ts'

export interface McpOptions extends WarningOptions {
  /** How long the servers have to start and list their tools: 30 seconds by default. */
  connectTimeoutMs?: number
  /** Gives up connecting, and ends the servers that have started. */
  signal?: AbortSignal
  clock?: Clock
}

export interface Mcp extends Extension {
  /** Each is named `server__tool`. */
  tools: Tool[]
  /** Ends every connection, and every process that was started for one. */
  close(): Promise<void>
}

interface Server {
  name: string
  connection: Connection
  listed: unknown[]
}

/**
 * The tools of MCP servers, from an `mcpServers` object or the path of a file that holds one.
 * A server or a tool that cannot be used is named in a warning and left out.
 */
export async function connectMcp(config: string | McpConfig, options: McpOptions = {}): Promise<Mcp> {
  const { connectTimeoutMs = 30_000, signal, clock = systemClock } = options
  assertPositive(connectTimeoutMs, 'connectMcp: connectTimeoutMs')
  const warn = createWarn(options)
  const entries = await readServers(config)
  const sdk = await loadSdk()
  signal?.throwIfAborted()

  const connections: Connection[] = []
  let isClosed = false
  async function close(): Promise<void> {
    isClosed = true
    await Promise.all(connections.map((each) => each.close()))
  }

  const waiting = new AbortController()
  const stopListening = onAbort(signal, () => waiting.abort())
  const callOff = clock.after(connectTimeoutMs, () => waiting.abort(`it was not ready after ${connectTimeoutMs} ms`))

  async function start([name, entry]: [string, unknown]): Promise<Server[]> {
    let connection: Connection | undefined
    try {
      const { client, open, explain } = (connection = createConnection(sdk, toEndpoint(entry)))
      connections.push(connection)
      const listed = await open(waiting.signal)
      client.onclose = () => {
        if (!isClosed) warn(`MCP server ${name} has stopped: ${explain('its tools now fail.')}`)
      }
      return [{ name, connection, listed }]
    } catch (thrown) {
      const problem = (connection?.explain ?? describeError)(thrown)
      await connection?.close()
      if (!signal?.aborted && !isClosed) warn(`MCP server ${name} was left out: ${problem}`)
      return []
    }
  }

  try {
    const servers = await Promise.all(entries.map(start))
    signal?.throwIfAborted()
    return { name: 'mcp', tools: toolsOf(servers.flat(), createSpecReader(sdk), warn), close }
  } catch (thrown) {
    await close()
    throw thrown
  } finally {
    callOff()
    stopListening()
  }
}

/** In the order of the configuration, so that no name depends on which server was quickest. */
function toolsOf(
  servers: Server[],
  readSpec: ReturnType<typeof createSpecReader>,
  warn: (message: string) => void,
): Tool[] {
  const tools = new Map<string, Tool>()
  for (const { name: server, connection, listed } of servers) {
    const seen = new Set<string>()
    for (const each of listed) {
      try {
        const spec = readSpec(each)
        if (seen.has(spec.name)) throw new Error('it is listed twice')
        seen.add(spec.name)
        const name = uniqueName(server, spec.name, tools)
        tools.set(name, mcpTool(server, connection, spec, name))
      } catch (thrown) {
        const { name = '' } = Object(each) as { name?: unknown }
        warn(`The tool ${JSON.stringify(name)} of MCP server ${server} was left out: ${describeError(thrown)}`)
      }
    }
  }
  return [...tools.values()]
}
