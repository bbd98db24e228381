/** The configuration files that editors and other MCP clients read too. */
import { createReadStream } from 'node:fs'
import { homedir } from 'node:os'
import { basename, dirname, resolve } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { parseTree, printParseErrorCode, type Node, type ParseError } from 'jsonc-parser'
import { describeError } from '../../frames/errors.ts'
import { isObject } from '../../json/parse.ts'
import type { Variables } from './variables.ts'

export interface McpServerConfig {
  /** `'stdio'` or `'http'`. It follows from `command` or `url`. */
  type?: string
  command?: string
  args?: readonly string[]
  env?: Record<string, string | undefined>
  /** A file of `NAME=value` lines. `env` goes over it. */
  envFile?: string
  cwd?: string
  url?: string
  headers?: Record<string, string>
  /** A client that was registered by hand, and the scopes to ask for. `false` keeps this server from signing in. */
  oauth?: false | { clientId?: string; clientSecret?: string; scopes?: readonly string[] }
  disabled?: boolean
}

export type McpConfig = { mcpServers: Record<string, McpServerConfig> } | Record<string, McpServerConfig>

export interface Configuration {
  /** Those that are not disabled, unchecked. */
  servers: [name: string, entry: unknown][]
  variables: Variables
}

const MAX_FILE_BYTES = 64 * 1024 * 1024

const isServer = (entry: unknown): boolean =>
  isObject(entry) &&
  ['command', 'url', 'serverUrl', 'httpUrl'].some((field) => field in entry && !isObject(entry[field]))

/** It throws when the configuration as a whole cannot be read. */
export async function readConfiguration(config: string | McpConfig, given: Partial<Variables>): Promise<Configuration> {
  const where = typeof config === 'string' ? `The MCP configuration ${config}` : 'The MCP configuration'
  const whole = typeof config === 'string' ? await readJson(config, where) : config
  const servers = isObject(whole) && findServers(whole)
  if (!isObject(servers)) throw new TypeError(`${where} needs an "mcpServers" object, with a server under each name`)
  const isOff = (entry: unknown): boolean => isObject(entry) && (entry.disabled === true || entry.enabled === false)
  return {
    servers: Object.entries(servers).filter(([, entry]) => !isOff(entry)),
    variables: {
      workspaceFolder: resolve(given.workspaceFolder ?? (typeof config === 'string' ? projectOf(config) : '.')),
      inputs: { ...defaultInputs(whole as Record<string, unknown>), ...given.inputs },
    },
  }
}

/** Each editor has a key of its own. An object with none of them may be the servers alone. */
function findServers(whole: Record<string, unknown>): unknown {
  const { mcpServers, servers, context_servers: zed, mcp } = whole
  const keyed = [mcpServers, servers, zed, isObject(mcp) && mcp.servers, mcp]
  const entries = Object.values(whole)
  const bare = (entries.length === 0 || entries.some(isServer)) && whole
  return keyed.find((each) => isObject(each) && !isServer(each)) ?? bare
}

/** `.vscode/mcp.json` belongs to the folder above it. A file of the user's own belongs to no project. */
function projectOf(file: string): string {
  const folder = dirname(resolve(file))
  const project = basename(folder).startsWith('.') ? dirname(folder) : folder
  return project === homedir() ? '.' : project
}

function defaultInputs({ inputs, mcp }: Record<string, unknown>): Variables['inputs'] {
  const declared = [inputs ?? (isObject(mcp) && mcp.inputs)].flat().filter(isObject)
  return Object.fromEntries(
    declared.flatMap(({ id, default: value }) => (typeof value === 'string' ? [[String(id), value]] : [])),
  )
}

export async function readText(path: string, what: string): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(path, { end: MAX_FILE_BYTES }))
    if (bytes.length > MAX_FILE_BYTES) throw new RangeError(`it is over the limit of ${MAX_FILE_BYTES} bytes`)
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes)
  } catch (cause) {
    throw new Error(`${what} cannot be read: ${describeError(cause)}`, { cause })
  }
}

async function readJson(path: string, where: string): Promise<unknown> {
  const text = await readText(path, where)
  const errors: ParseError[] = []
  const tree = parseTree(text, errors, { allowTrailingComma: true })
  if (!errors[0]) return valueOf(tree!, text)
  // The text around the fault is not quoted, since a key may stand there.
  const lines = text.slice(0, errors[0].offset).split('\n')
  const problem = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, ' $&')
  throw new SyntaxError(
    `${where} is not JSON: ${problem.toLowerCase()} at line ${lines.length}, column ${lines.at(-1)!.length + 1}`,
  )
}

/** A number stays the text that was written, since it goes on as text, and may be a long id or a version such as 1.10. */
function valueOf({ type, value, offset, length, children = [] }: Node, text: string): unknown {
  if (type === 'number') return text.slice(offset, offset + length)
  const inner = children.map((child) => valueOf(child, text))
  if (type === 'object') return Object.fromEntries(inner as [string, unknown][])
  return type === 'array' || type === 'property' ? inner : value
}
