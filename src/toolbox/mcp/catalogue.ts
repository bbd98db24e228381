/** The tools and instructions of all servers, as they are now. */
import { describeError } from '../../frames/errors.ts'
import type { Tool } from '../../parts/tool.ts'
import type { Connection } from './connection.ts'
import type { Offer } from './listing.ts'
import { listResourcesTool, mcpTool, readResourceTool } from './mcp-tool.ts'
import { uniqueName, type ReadSpec } from './tool-spec.ts'

export interface Server {
  name: string
  connection: Connection
  offer: Offer
}

export interface Catalogue {
  tools: Tool[]
  system?: string
}

export interface CatalogueOptions {
  readSpec: ReadSpec
  resources: boolean
  isDeferred: boolean
  warn(message: string): void
}

const MAX_INSTRUCTIONS_LENGTH = 32_000

/**
 * Gives the function that makes a catalogue. Across its calls a name always means the same tool, so that neither a
 * permission rule nor the history comes to mean another, and a tool that is listed as before is the same object.
 */
export function createCataloguer(options: CatalogueOptions): (servers: Server[]) => Catalogue {
  const { readSpec, resources, isDeferred, warn } = options
  const names = new Map<string, string>()
  const taken = new Set<string>()
  const warned = new Set<string>()
  let earlier = new Map<string, Tool>()

  function nameOf(server: string, own: string, isResourceTool = false): string {
    const key = JSON.stringify([server, own, isResourceTool])
    if (!names.has(key)) names.set(key, uniqueName(server, own, taken))
    taken.add(names.get(key)!)
    return names.get(key)!
  }

  return (servers) => {
    const made = new Map<string, Tool>()
    const tools = new Map<string, Tool>()

    function add(server: string, source: unknown, make: () => Tool): void {
      const key = JSON.stringify([server, source])
      try {
        const each = earlier.get(key) ?? { ...make(), ...(isDeferred && { deferLoading: true }) }
        if (tools.has(each.name)) throw new Error('it is listed twice')
        made.set(key, each)
        tools.set(each.name, each)
      } catch (thrown) {
        if (warned.has(key)) return
        warned.add(key)
        const { name = '' } = Object(source) as { name?: unknown }
        warn(`The tool ${JSON.stringify(name)} of MCP server ${server} was left out: ${describeError(thrown)}`)
      }
    }

    // In the order of the configuration, so that no name depends on which server was quickest.
    for (const { name, connection, offer } of servers) {
      for (const listed of offer.tools) {
        add(name, listed, () => {
          const spec = readSpec(listed, offer.mirrorsHeaders)
          return mcpTool(connection, spec, nameOf(name, spec.name))
        })
      }
      if (!resources || !offer.hasResources) continue
      add(name, 'list_resources', () => listResourcesTool(name, connection, nameOf(name, 'list_resources', true)))
      add(name, 'read_resource', () => readResourceTool(name, connection, nameOf(name, 'read_resource', true)))
    }
    earlier = made
    return { tools: [...tools.values()], system: servers.flatMap(instructionsOf).join('\n\n') || undefined }
  }
}

function instructionsOf({ name, offer: { instructions } }: Server): string[] {
  if (!instructions) return []
  const notice = instructions.length > MAX_INSTRUCTIONS_LENGTH ? '\n[The rest of these instructions is left out.]' : ''
  const kept = instructions.slice(0, MAX_INSTRUCTIONS_LENGTH).replace(/[\uD800-\uDBFF]$/, '')
  const prefix = uniqueName(name, '', new Set())
  return [`The MCP server ${name}, whose tools start with ${prefix}, says this about using them:\n\n${kept}${notice}`]
}
