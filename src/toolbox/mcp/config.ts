/** The `mcpServers` JSON that other MCP clients read too. */
import { readFile } from 'node:fs/promises'
import { describeError } from '../../frames/errors.ts'

export interface McpServerConfig {
  /** `'stdio'` or `'http'`. It follows from `command` or `url`. */
  type?: string
  command?: string
  args?: readonly string[]
  env?: Record<string, string | undefined>
  cwd?: string
  url?: string
  headers?: Record<string, string>
  disabled?: boolean
}

export type McpConfig = { mcpServers: Record<string, McpServerConfig> } | Record<string, McpServerConfig>

export type Endpoint = (
  | { command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | { url: URL; headers: Record<string, string> }
) & {
  /** What may be a key, and so must not be quoted in a warning or an error. */
  secrets: string[]
}

const TYPES = ['stdio', 'http', 'streamable-http', 'streamableHttp', 'streamable_http']

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** The servers that are not disabled, by name. It throws when the configuration as a whole cannot be read. */
export async function readServers(config: string | McpConfig): Promise<[name: string, entry: unknown][]> {
  const where = typeof config === 'string' ? `The MCP configuration ${config}` : 'The MCP configuration'
  const whole = typeof config === 'string' ? await readJson(config, where) : config
  const isServer = (entry: unknown): boolean => isObject(entry) && ('command' in entry || 'url' in entry)
  const isBare = (all: object): boolean => Object.keys(all).length === 0 || Object.values(all).some(isServer)
  const servers = isObject(whole) && (isBare(whole) && !whole.mcpServers ? whole : (whole.mcpServers ?? whole.servers))
  if (!isObject(servers)) throw new TypeError(`${where} needs an "mcpServers" object, with a server under each name`)
  return Object.entries(servers).filter(([, entry]) => !(isObject(entry) && entry.disabled === true))
}

async function readJson(path: string, where: string): Promise<unknown> {
  let text: string
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path))
  } catch (cause) {
    throw new Error(`${where} cannot be read: ${describeError(cause)}`, { cause })
  }
  try {
    return JSON.parse(text)
  } catch (thrown) {
    // The parser quotes the text around the fault, and a key may stand there.
    const problem = describeError(thrown).replace(/, (\.{3})?".*/s, '')
    throw new SyntaxError(
      `${where} is not JSON: ${problem}. It must be one object, with no comments or trailing commas.`,
    )
  }
}

/** Checks one server's entry, and fills in each `${NAME}` and `${NAME:-default}` from the environment. */
export function toEndpoint(entry: unknown): Endpoint {
  if (!isObject(entry)) throw new TypeError('its entry must be an object')
  const { type, command, args = [], env, cwd, url, headers } = entry
  if (type !== undefined && !TYPES.includes(type as string)) {
    throw new TypeError(`its type is ${JSON.stringify(type)}, and only "stdio" and "http" (streamable) are supported`)
  }
  if ((command === undefined) === (url === undefined)) throw new TypeError('it needs either a "command" or a "url"')
  const secrets: string[] = []

  function expand(value: unknown, what: string): string {
    if (!['string', 'number', 'boolean'].includes(typeof value)) throw new TypeError(`${what} must be a string`)
    return String(value).replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_, name: string, otherwise?: string) => {
      const set = process.env[name]
      if (set) secrets.push(set)
      const chosen = set || (otherwise ?? set)
      if (chosen === undefined) throw new Error(`${what} uses the environment variable ${name}, which is not set`)
      return chosen
    })
  }

  function expandAll(values: unknown = {}, what: string): Record<string, string> {
    if (!isObject(values)) throw new TypeError(`${what} must be an object`)
    const given = Object.entries(values).filter(([, value]) => value !== undefined)
    const expanded = given.map(([key, value]) => [key, expand(value, `${what}.${key}`)] as const)
    secrets.push(...expanded.flatMap(([, value]) => [value, value.replace(/^\w+ /, '')]))
    return Object.fromEntries(expanded)
  }

  if (url !== undefined) {
    const address = URL.parse(expand(url, 'url'))
    if (!address || !/^https?:$/.test(address.protocol)) throw new TypeError('url must be an http or https URL')
    if (address.username || address.password) throw new TypeError('url may not hold a user or password: use headers')
    secrets.push(...address.searchParams.values())
    return { url: address, headers: expandAll(headers, 'headers'), secrets }
  }
  if (!Array.isArray(args)) throw new TypeError('args must be an array')
  const program = expand(command, 'command')
  if (program === '' || program !== program.trim()) throw new TypeError('command is empty, or has a space at an end')
  return {
    command: program,
    args: args.map((each) => expand(each, 'each of args')),
    env: expandAll(env, 'env'),
    cwd: cwd === undefined ? undefined : expand(cwd, 'cwd'),
    secrets,
  }
}
