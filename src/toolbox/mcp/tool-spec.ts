/** Checks what a server says of a tool. One bad schema would fail every model call. */
import { createHash } from 'node:crypto'
import type { JsonSchema, ToolSpec } from '../../frames/params.ts'
import { isObject } from '../../json/parse.ts'
import { toCurrentDraft } from '../../json/schema-drafts.ts'
import type { ToolAnnotations } from '../../parts/tool.ts'
import type { Sdk } from './sdk.ts'

export interface McpToolSpec extends ToolSpec {
  annotations?: ToolAnnotations
}

export type ReadSpec = (listed: unknown, mirrorsHeaders: boolean) => McpToolSpec

/** The longest name that every provider takes. */
const MAX_NAME_LENGTH = 64
const HINTS = ['readOnlyHint', 'destructiveHint', 'idempotentHint', 'openWorldHint'] as const

export function createSpecReader(sdk: Sdk): ReadSpec {
  // Patterns are in the dialect of the server's language, and only the server runs them.
  const regExp = Object.assign(() => /(?:)/, { code: '' })
  const lenient = { strict: false, meta: false, validateSchema: false, validateFormats: false, logger: false } as const
  const ajv = new sdk.Ajv({ ...lenient, code: { regExp, optimize: false } })

  return (listed, mirrorsHeaders) => {
    const { name, title, description, inputSchema, annotations: hints } = Object(listed) as Record<string, unknown>
    if (typeof name !== 'string' || name === '') throw new TypeError('it has no name')
    if (!isObject(inputSchema) || (inputSchema.type ?? 'object') !== 'object') {
      throw new TypeError('its input schema is not that of an object')
    }
    const { $schema: _, ...given } = inputSchema
    const schema: JsonSchema = { type: 'object', properties: {}, ...given }
    ajv.removeSchema().compile(toCurrentDraft(schema)) // Two tools may use the same $id.
    if (mirrorsHeaders) checkHeaderMarks(schema, true, new Set())
    const annotations = readAnnotations(title, isObject(hints) ? hints : {})
    return {
      name,
      ...(typeof description === 'string' && { description }),
      inputSchema: schema,
      ...(Object.keys(annotations).length > 0 && { annotations }),
    }
  }
}

/** A hint that is not a boolean is left out, so that a rule never takes `"false"` for true. */
function readAnnotations(ownTitle: unknown, hints: Record<string, unknown>): ToolAnnotations {
  const title = ownTitle ?? hints.title
  const given = HINTS.filter((hint) => typeof hints[hint] === 'boolean').map((hint) => [hint, hints[hint]])
  return { ...(typeof title === 'string' && { title }), ...(Object.fromEntries(given) as ToolAnnotations) }
}

/** The protocol has a client leave out a tool that asks for a header which cannot be sent. */
function checkHeaderMarks(schema: unknown, isProperty: boolean, taken: Set<string>): void {
  if (typeof schema !== 'object' || schema === null) return
  const { 'x-mcp-header': header, type, properties, ...others } = schema as Record<string, unknown>
  if (header !== undefined) {
    const isName =
      typeof header === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(header) && !taken.has(header.toLowerCase())
    if (!isName || !isProperty || !['string', 'integer', 'boolean'].includes(type as string)) {
      throw new TypeError(`its x-mcp-header ${JSON.stringify(header)} is not a header of its own on a plain property`)
    }
    taken.add(header.toLowerCase())
  }
  for (const each of Object.values(properties ?? {})) checkHeaderMarks(each, isProperty, taken)
  for (const each of Object.values(others)) checkHeaderMarks(each, false, taken)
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
