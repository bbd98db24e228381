/** From one server's entry to what it takes to reach the server. */
import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { describeError } from '../../frames/errors.ts'
import { isObject } from '../../json/parse.ts'
import { readText } from './config.ts'
import type { Secrets } from './secrets.ts'
import { fillIn, type Variables } from './variables.ts'

export interface StdioEndpoint {
  command: string
  args: string[]
  env: Record<string, string>
  cwd?: string
}

export interface HttpEndpoint {
  url: URL
  headers: Record<string, string>
  /** Absent when the entry has credentials of its own, or turns OAuth off. */
  oauth?: OAuthClient
}

export interface OAuthClient {
  id?: string
  secret?: string
  scope?: string
}

export type Endpoint = StdioEndpoint | HttpEndpoint

type Entry = Record<string, unknown>

interface Reader {
  text(value: unknown, what: string, isArgument?: boolean): string
  record(values: unknown, what: string): Record<string, string>
}

const TYPES = ['stdio', 'local', 'http', 'remote', 'streamable-http', 'streamableHttp', 'streamable_http']

/** Checks the entry and fills in its placeholders. What may be a key is added to `secrets`. */
export async function toEndpoint(entry: unknown, variables: Variables, secrets: Secrets): Promise<Endpoint> {
  if (!isObject(entry)) throw new TypeError('its entry must be an object')
  const { type, command } = entry
  const url = entry.url ?? entry.serverUrl ?? entry.httpUrl
  if (type !== undefined && !TYPES.includes(type as string)) {
    throw new TypeError(`its type is ${JSON.stringify(type)}, and only "stdio" and "http" (streamable) are supported`)
  }
  if ((command === undefined) === (url === undefined)) throw new TypeError('it needs either a "command" or a "url"')
  const read = createReader(variables, secrets)
  return url === undefined ? toStdio(entry, read, variables, secrets) : toHttp({ ...entry, url }, read, secrets)
}

function createReader(variables: Variables, secrets: Secrets): Reader {
  function text(value: unknown, what: string, isArgument = false): string {
    if (!['string', 'number', 'boolean'].includes(typeof value)) throw new TypeError(`${what} must be a string`)
    try {
      return fillIn(String(value), variables, secrets.addSetting, isArgument)
    } catch (thrown) {
      throw new Error(`${what} ${describeError(thrown)}`)
    }
  }

  function record(values: unknown, what: string): Record<string, string> {
    if (!isObject(values)) throw new TypeError(`${what} must be an object`)
    const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== null)
    const filled = given.map(([key, value]) => [key, text(value, `${what}.${key}`)] as const)
    for (const [, value] of filled) [value, withoutScheme(value)].forEach(secrets.addSetting)
    return Object.fromEntries(filled)
  }

  return { text, record }
}

const withoutScheme = (credential: string): string => credential.replace(/^\w+ /, '')

function toHttp(entry: Entry, read: Reader, secrets: Secrets): HttpEndpoint {
  const url = URL.parse(read.text(entry.url, 'url'))
  if (!url || !/^https?:$/.test(url.protocol)) throw new TypeError('url must be an http or https URL')
  if (url.username || url.password) throw new TypeError('url may not hold a user or password: use headers')
  for (const value of url.searchParams.values()) secrets.addSetting(value)
  const headers = read.record(entry.headers ?? {}, 'headers')
  const authorization = new Headers(headers).get('authorization')
  if (authorization) secrets.addToken(withoutScheme(authorization))
  if (authorization || entry.oauth === false) return { url, headers }

  const given = [entry.oauth, entry.auth].find(isObject) ?? {}
  const scopes = given.scopes ?? given.scope
  const { id, secret, scope } = {
    id: given.clientId ?? given.CLIENT_ID,
    secret: given.clientSecret ?? given.CLIENT_SECRET,
    scope: Array.isArray(scopes) ? scopes.join(' ') : scopes,
  }
  const optional = (value: unknown, what: string): string | undefined =>
    value === undefined ? undefined : read.text(value, `oauth.${what}`)
  const oauth = {
    id: optional(id, 'clientId'),
    secret: optional(secret, 'clientSecret'),
    scope: optional(scope, 'scopes'),
  }
  secrets.addToken(oauth.secret)
  return { url, headers, oauth }
}

async function toStdio(entry: Entry, read: Reader, variables: Variables, secrets: Secrets): Promise<StdioEndpoint> {
  // Older settings of Zed have `command: { path, args, env }`.
  if (isObject(entry.command) && typeof entry.command.path === 'string') {
    return toStdio({ ...entry, ...entry.command, command: entry.command.path }, read, variables, secrets)
  }
  const { args = [], cwd, envFile } = entry
  if (!Array.isArray(args)) throw new TypeError('args must be an array')
  const path = (value: unknown, what: string): string => read.text(value, what).replace(/^~(?=$|[\\/])/, homedir)
  const [program, ...leading] = [entry.command].flat()
  const command = path(program, 'command')
  if (command === '' || command !== command.trim()) throw new TypeError('command is empty, or has a space at an end')

  const file = envFile === undefined ? undefined : resolve(variables.workspaceFolder, path(envFile, 'envFile'))
  const fromFile = file ? await readEnvFile(file) : {}
  Object.values(fromFile).forEach(secrets.addSetting)
  return {
    command,
    args: [...leading, ...(args as unknown[])].map((each) => read.text(each, 'each of args', true)),
    env: { ...fromFile, ...read.record(entry.env ?? entry.environment ?? {}, 'env') },
    cwd: cwd === undefined ? undefined : path(cwd, 'cwd'),
  }
}

/** Node's own `parseEnv` loses the variable after an indented comment, a line of spaces or an empty value. */
async function readEnvFile(file: string): Promise<Record<string, string>> {
  const { default: dotenv } = await import('dotenv')
  return dotenv.parse(await readText(file, 'envFile'))
}
