/** Who may use the server. */
import { createHash, timingSafeEqual } from 'node:crypto'
import { BlockList, isIP } from 'node:net'
import { refuse } from './errors.ts'

/** Keys, or keys by the name of the client that holds each. */
export type ApiKeys = readonly string[] | Readonly<Record<string, string>>

export interface Access {
  hasKeys: boolean
  /** Whether more than one client has a key. */
  isShared: boolean
  /** Gives the name of the client, which is absent where there are no keys, or refuses. */
  identify(header: (name: string) => string | undefined): string | undefined
}

const digestOf = (key: string): Buffer => createHash('sha256').update(key).digest()

export function createAccess(apiKeys: ApiKeys, allowedOrigins: readonly string[]): Access {
  if (typeof apiKeys !== 'object' || apiKeys === null) {
    throw new TypeError('createServer: apiKeys must be an array of keys, or a record from client name to key')
  }
  const clients = Object.entries(apiKeys).map(([name, key]) => {
    if (typeof key !== 'string' || !/^[!-~]+$/.test(key)) {
      throw new TypeError(`createServer: apiKeys[${name}] must be a string of printable ASCII with no spaces`)
    }
    if (!/^[\w-]+$/.test(name)) throw new TypeError("createServer: a client's name has only letters, digits, _ and -")
    const digest = digestOf(key)
    // A place in an array is no name: reordering the keys would hand one client another's sessions.
    return { digest, name: Array.isArray(apiKeys) ? digest.toString('hex', 0, 8) : name }
  })
  for (const origin of allowedOrigins) {
    if (!/^[\w+.-]+:\/\/[^/\s]+$/.test(origin)) {
      throw new TypeError(`createServer: ${origin} is not an origin such as https://app.example.com`)
    }
  }

  function identify(header: (name: string) => string | undefined): string | undefined {
    if (clients.length === 0) {
      const origin = header('origin')
      if (origin === undefined || allowedOrigins.includes(origin)) return undefined
      refuse(403, 'forbidden', 'A server without keys answers only web pages from its allowedOrigins.')
    }
    const bearer = /^Bearer +(\S+)$/i.exec(header('authorization') ?? '')?.[1]
    const offered = [bearer, header('x-api-key')].map((key) => digestOf(key ?? ''))
    // Digests have one length and all are compared, so the time taken tells nothing about a key.
    const [client] = offered.flatMap((each) => clients.filter(({ digest }) => timingSafeEqual(digest, each)))
    return client?.name ?? refuse(401, 'auth', 'Send a valid API key, as "Authorization: Bearer" or as "x-api-key".')
  }

  return { hasKeys: clients.length > 0, isShared: clients.length > 1, identify }
}

const loopback = new BlockList()
loopback.addSubnet('127.0.0.0', 8)
loopback.addAddress('::1', 'ipv6')

export function isLoopback(host: string): boolean {
  return host === 'localhost' || (isIP(host) !== 0 && loopback.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4'))
}

/** A web page can point its own domain at 127.0.0.1, but its requests still name that domain. */
export function assertLoopbackHost(header = ''): void {
  const host = URL.canParse(`http://${header}`) ? new URL(`http://${header}`).hostname : ''
  if (isLoopback(host.replace(/^\[|\]$/g, ''))) return
  refuse(403, 'forbidden', 'A server without keys answers only to localhost and loopback addresses.')
}
