/** The tools that stand for a server's tools and resources. */
import type { Tool as ListedTool } from '@modelcontextprotocol/client'
import { event } from '../../frames/factories.ts'
import type { Tool, ToolContext } from '../../parts/tool.ts'
import { outcome, tool } from '../../tools/tool.ts'
import type { Connection } from './connection.ts'
import { readCallResult, readContents } from './content.ts'
import { listAll } from './listing.ts'
import { markLongIntegers } from './long-integers.ts'
import { NO_TIMEOUT } from './sdk.ts'
import type { McpToolSpec } from './tool-spec.ts'
import { sentText } from './wire.ts'

export function mcpTool(connection: Connection, spec: McpToolSpec, name: string): Tool {
  const toolDefinition = { name: spec.name, inputSchema: spec.inputSchema } as ListedTool

  async function execute(input: Record<string, unknown>, { id, signal, run, emit }: ToolContext): Promise<unknown> {
    // A server cannot be made to wait, so progress that comes while the reader is behind is left out.
    let isReporting = false
    function onprogress(progress: object): void {
      if (isReporting) return
      isReporting = true
      void emit(event('progress', { ...progress, id })).then(() => (isReporting = false))
    }

    const params = { name: spec.name, arguments: markLongIntegers(input, spec.inputSchema) as typeof input }
    const options = { signal, onprogress, toolDefinition, timeout: NO_TIMEOUT }
    const result = await connection.use((client) => client.callTool(params, options), { signal, run })
    return outcome(readCallResult(sentText(result)))
  }

  // The server checks the arguments, as the protocol has it.
  return { ...tool({ name, inputSchema: { type: 'object' }, execute }), ...spec, name }
}

const READ_ONLY = { annotations: { readOnlyHint: true }, idempotent: true }

export function listResourcesTool(server: string, connection: Connection, name: string): Tool {
  return tool({
    name,
    description: `Lists the resources of ${server}, and the URI templates of those that take parameters.`,
    inputSchema: {
      type: 'object',
      properties: { contains: { type: 'string', description: 'Lists only those whose line has this text' } },
    },
    ...READ_ONLY,
    async execute({ contains = '' }: { contains?: string }, { signal, run }) {
      const options = { signal, timeout: NO_TIMEOUT }
      const listed = await connection.use(
        async (client) => {
          const resources = await listAll(client, 'resources/list', options).catch(noneIfUnknown)
          return resources.concat(await listAll(client, 'resources/templates/list', options).catch(noneIfUnknown))
        },
        { signal, run },
      )
      const lines = listed.map((each) => JSON.stringify(each, RESOURCE_FIELDS))
      return lines.filter((line) => line.toLowerCase().includes(contains.toLowerCase())).join('\n') || 'There are none.'
    },
  })
}

const RESOURCE_FIELDS = ['uri', 'uriTemplate', 'name', 'title', 'description', 'mimeType', 'size']
const METHOD_NOT_FOUND = -32601

/** Many servers have only one of the two lists. */
function noneIfUnknown(thrown: { code?: unknown }): unknown[] {
  if (thrown.code === METHOD_NOT_FOUND) return []
  throw thrown
}

export function readResourceTool(server: string, connection: Connection, name: string): Tool {
  return tool({
    name,
    description: `Reads a resource of ${server} by its URI, from its list, a filled-in template or a link in a result.`,
    inputSchema: { type: 'object', properties: { uri: { type: 'string' } }, required: ['uri'] },
    ...READ_ONLY,
    async execute({ uri }: { uri: string }, { signal, run }) {
      const request = { method: 'resources/read', params: { uri } } as const
      const result = await connection.use((client) => client.request(request, { signal, timeout: NO_TIMEOUT }), {
        signal,
        run,
      })
      return readContents(sentText(result))
    },
  })
}
