/** What a server says that it has. */
import type { Client, RequestOptions } from '@modelcontextprotocol/client'
import { sentText } from './wire.ts'

export interface Offer {
  /** Unchecked. */
  tools: unknown[]
  hasResources: boolean
  instructions?: string
  /** Whether arguments that a schema marks with `x-mcp-header` are repeated in headers. */
  mirrorsHeaders: boolean
}

const MAX_PAGES = 1000
const FIELDS = { 'tools/list': 'tools', 'resources/list': 'resources', 'resources/templates/list': 'resourceTemplates' }

export async function readOffer(client: Client, isHttp: boolean, options: RequestOptions): Promise<Offer> {
  const { tools, resources } = client.getServerCapabilities() ?? {}
  return {
    tools: tools ? await listAll(client, 'tools/list', options) : [],
    hasResources: Boolean(resources),
    instructions: client.getInstructions()?.trim(),
    mirrorsHeaders: isHttp && client.getProtocolEra() === 'modern',
  }
}

/** The client's own paging takes a repeating cursor for the end of the list. */
export async function listAll(
  client: Client,
  method: keyof typeof FIELDS,
  options: RequestOptions,
): Promise<unknown[]> {
  const field = FIELDS[method]
  const pages: unknown[][] = []
  const cursors = new Set<unknown>()
  for (let params = {}; pages.length < MAX_PAGES;) {
    const { result } = JSON.parse(sentText(await client.request({ method, params }, options))) as {
      result: Record<string, unknown>
    }
    const { [field]: items, nextCursor } = result
    if (!Array.isArray(items)) throw new Error(`its answer to ${method} has no list of ${field}`)
    pages.push(items)
    if (!nextCursor) return pages.flat()
    if (cursors.has(nextCursor)) throw new Error(`its list of ${field} repeats a cursor`)
    cursors.add(nextCursor)
    params = { cursor: nextCursor }
  }
  throw new Error(`its list of ${field} has more than ${MAX_PAGES} pages`)
}
