import { assertFunction, assertPositive } from '../../core/checks.ts'
import { describeError } from '../../frames/errors.ts'
import type { Extension } from '../../parts/extension.ts'
import type { Tool } from '../../parts/tool.ts'
import { systemClock, type Clock } from '../../streams/clock.ts'
import { onAbort } from '../../streams/signals.ts'
import { createWarn, type WarningOptions } from '../warnings.ts'
import { createCataloguer, type Catalogue, type Server } from './catalogue.ts'
import { readConfiguration, type McpConfig } from './config.ts'
import { createConnection, type Connection } from './connection.ts'
import type { Elicit } from './elicitation.ts'
import { toEndpoint } from './endpoint.ts'
import type { Offer } from './listing.ts'
import type { McpOAuth } from './oauth.ts'
import { loadSdk } from './sdk.ts'
import { createSecrets } from './secrets.ts'
import { createSpecReader } from './tool-spec.ts'

export interface McpOptions extends WarningOptions {
  /** The extension's name: `mcp` by default. */
  name?: string
  /** How long a server has to start and list its tools: 30 seconds by default. A sign-in does not count. */
  connectTimeoutMs?: number
  /** The largest message that is read from a server: 32 MiB by default. A larger result fails only its call. */
  maxResultBytes?: number
  /** How to sign in to HTTP servers that ask for it, and where to keep their tokens. */
  oauth?: McpOAuth
  /** Puts a server's question to the user. Without it, servers are told that they cannot ask. */
  onElicitation?: Elicit
  /** Hears that a server has changed its tools. An agent has the new ones from its next run. */
  onToolsChanged?(tools: Tool[]): void
  /** Whether a server with resources gets tools that list and read them: true by default. */
  resources?: boolean
  /**
   * Keeps the tools out of requests until the model finds them by a search: always, or when the servers have more than
   * `above` tools on connecting. Off by default.
   */
  deferLoading?: boolean | { above: number }
  /** The value of each `${input:id}`, by id. */
  inputs?: Record<string, string | undefined>
  /** The value of `${workspaceFolder}`: by default the project that holds the file, or else the working directory. */
  workspaceFolder?: string
  /** Gives up connecting, and ends the servers that have started. */
  signal?: AbortSignal
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

export interface Mcp extends Extension {
  /** The tools that the servers have now, each named `server__tool`. A list that you assign stays as it is. */
  tools: Tool[]
  /** Ends every connection, and every process that was started for one. */
  close(): Promise<void>
}

/**
 * The tools, resources and instructions of MCP servers, from an `mcpServers` object or the path of a file that holds
 * one. A server or a tool that cannot be used is named in a warning and left out.
 *
 * @example
 * const helper = agent({ model, extensions: [await connectMcp('.mcp.json')] })
 * await helper.run('What changed this week?')
 * await helper.close()
 */
export async function connectMcp(config: string | McpConfig, options: McpOptions = {}): Promise<Mcp> {
  const {
    connectTimeoutMs = 30_000,
    maxResultBytes = 32 * 1024 * 1024,
    resources = true,
    deferLoading = false,
  } = options
  const { name = 'mcp', oauth, onElicitation, signal, clock = systemClock } = options
  assertPositive(connectTimeoutMs, 'connectMcp: connectTimeoutMs')
  assertPositive(maxResultBytes, 'connectMcp: maxResultBytes')
  if (typeof deferLoading !== 'boolean' && !(deferLoading?.above >= 0)) {
    throw new TypeError('connectMcp: deferLoading must be true, false or { above: a number of tools }')
  }
  if (onElicitation !== undefined) assertFunction(onElicitation, 'connectMcp: onElicitation')
  if (oauth?.authorize && !URL.canParse(oauth.redirectUrl ?? '')) {
    throw new TypeError('connectMcp: oauth.authorize needs oauth.redirectUrl, a URL')
  }
  const warn = createWarn(options)
  const { servers: entries, variables } = await readConfiguration(config, options)
  const sdk = await loadSdk()
  signal?.throwIfAborted()

  const connections: Connection[] = []
  let servers: Server[] | undefined
  let catalogueOf: (servers: Server[]) => Catalogue
  let catalogue: Catalogue
  let isClosed = false

  async function close(): Promise<void> {
    isClosed = true
    await Promise.all(connections.map((each) => each.close()))
  }

  function update(): void {
    if (!servers) return
    const { tools, system } = catalogueOf(servers)
    const isSame = tools.length === catalogue.tools.length && tools.every((each, at) => each === catalogue.tools[at])
    catalogue = { tools: isSame ? catalogue.tools : tools, system }
    if (!isSame) options.onToolsChanged?.(tools)
  }

  async function start([server, entry]: [string, unknown]): Promise<Server[]> {
    const secrets = createSecrets()
    const started = { name: server } as Server
    function onOffer(offer: Offer): void {
      started.offer = offer
      update()
    }
    try {
      const endpoint = await toEndpoint(entry, variables, secrets)
      if (isClosed) return []
      const settings = { connectTimeoutMs, maxResultBytes, clock, oauth, onElicitation, warn, onOffer }
      connections.push((started.connection = createConnection(sdk, server, endpoint, secrets, settings)))
      await started.connection.open()
      return [started]
    } catch (thrown) {
      await started.connection?.close()
      if (!isClosed) warn(`MCP server ${server} was left out: ${secrets.hideAll(describeError(thrown))}`)
      return []
    }
  }

  const stopListening = onAbort(signal, () => void close())
  try {
    const started = (await Promise.all(entries.map(start))).flat()
    signal?.throwIfAborted()
    const count = started.reduce((sum, { offer }) => sum + offer.tools.length, 0)
    const isDeferred = typeof deferLoading === 'boolean' ? deferLoading : count > deferLoading.above
    catalogueOf = createCataloguer({ readSpec: createSpecReader(sdk), resources, isDeferred, warn })
    servers = started
    catalogue = catalogueOf(servers)
  } catch (thrown) {
    await close()
    throw thrown
  } finally {
    stopListening()
  }

  const assigned: Pick<Partial<Mcp>, 'tools' | 'system'> = {}
  return {
    name,
    close,
    get tools() {
      return assigned.tools ?? catalogue.tools
    },
    set tools(tools) {
      assigned.tools = tools
    },
    get system() {
      return 'system' in assigned ? assigned.system : catalogue.system
    },
    set system(system) {
      assigned.system = system
    },
  }
}
