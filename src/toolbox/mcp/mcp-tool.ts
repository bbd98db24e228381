import { createHash } from 'node:crypto'
import { event } from '../../frames/factories.ts'
import type { JsonSchema, ToolSpec } from '../../frames/params.ts'
import type { Tool, ToolContext } from '../../parts/tool.ts'
import { outcome, tool } from '../../tools/tool.ts'
import { NO_TIMEOUT, type Connection } from './connection.ts'
import { toOutput } from './content.ts'
import type { Sdk } from './sdk.ts'

/** The longest name that every provider takes. */
const MAX_NAME_LENGTH = 64

/** Gives the function that checks what a server says of a tool. One bad schema would fail every model call. */
export function createSpecReader(sdk: Sdk): (listed: unknown) => ToolSpec {
  // Patterns are in the dialect of the server's language, and only the server runs them.
  const regExp = Object.assign(() => /(?:)/, { code: '' })
  const lenient = { strict: false, meta: false, validateSchema: false, validateFormats: false, logger: false } as const
  const ajv = new sdk.Ajv({ ...lenient, code: { regExp, optimize: false } })

  return (listed) => {
    const { name, description, inputSchema } = Object(listed) as Partial<ToolSpec>
    if (typeof name !== 'string' || name === '') throw new TypeError('it has no name')
    const isObject = Object(inputSchema) === inputSchema && !Array.isArray(inputSchema)
    if (!isObject || (inputSchema?.type ?? 'object') !== 'object') {
      throw new TypeError('its input schema is not that of an object')
    }
    const { $schema: _, ...given } = inputSchema!
    const schema: JsonSchema = { type: 'object', properties: {}, ...given }
    ajv.removeSchema().compile(schema) // Two tools may use the same $id.
    return { name, ...(typeof description === 'string' && { description }), inputSchema: schema }
  }
}

/** `server__tool`, in the characters that providers take. A name that is too long or taken ends in a hash. */
export function uniqueName(server: string, name: string, taken: { has(name: string): boolean }): string {
  const plain = `${server}__${name}`.replace(/[^\w-]/g, '_')
  if (plain.length <= MAX_NAME_LENGTH && !taken.has(plain)) return plain
  const hash = createHash('sha256')
    .update(JSON.stringify([server, name]))
    .digest('hex')
    .slice(0, 8)
  return `${plain.slice(0, MAX_NAME_LENGTH - hash.length - 1)}_${hash}`
}

export function mcpTool(server: string, connection: Connection, spec: ToolSpec, name: string): Tool {
  async function execute(input: Record<string, unknown>, { id, signal, emit }: ToolContext): Promise<unknown> {
    // A server cannot be made to wait, so progress that comes while the reader is behind is left out.
    let isReporting = false
    function onprogress(progress: object): void {
      if (isReporting) return
      isReporting = true
      void emit(event('progress', { ...progress, id })).then(() => (isReporting = false))
    }

    try {
      const options = { signal, onprogress, timeout: NO_TIMEOUT }
      const result = await connection.client.callTool({ name: spec.name, arguments: input }, options)
      return outcome({ output: toOutput(result), isError: result.isError })
    } catch (thrown) {
      signal.throwIfAborted()
      throw new Error(`MCP server ${server}: ${connection.explain(thrown)}`)
    }
  }

  // The server checks the arguments, as the protocol has it.
  return { ...tool({ name, inputSchema: { type: 'object' }, execute }), ...spec, name }
}
