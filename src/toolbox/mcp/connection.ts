/** One server, from its start to its end. */
import type { Client, Transport } from '@modelcontextprotocol/client'
import type { StandardSchemaV1 } from '@standard-schema/spec'
import { describeError } from '../../frames/errors.ts'
import { noop, raceSignal, waitAtMost } from '../../streams/signals.ts'
import { endTree, treeOf } from '../scripts/process-tree.ts'
import type { Endpoint } from './config.ts'
import type { Sdk } from './sdk.ts'

export interface Connection {
  client: Client
  /** Connects, and gives what the server says of its tools, unchecked. */
  open(signal: AbortSignal): Promise<unknown[]>
  /** Words for a failure, with no secret of the configuration in them. */
  explain(thrown: unknown): string
  close(): Promise<void>
}

/** The client's own time limit stands aside for the signal. */
export const NO_TIMEOUT = 2 ** 31 - 1

const MAX_PAGES = 1000
/** How long a server has to leave by itself, and then how long after SIGTERM. */
const LEAVE_MS = 500
const STDERR_TAIL = 4096
const MIN_SECRET_LENGTH = 8

/** The client's own schema would refuse a whole page for one bad tool. */
const ANY_PAGE: StandardSchemaV1<unknown, { tools?: unknown; nextCursor?: string | null }> = {
  '~standard': { version: 1, vendor: 'it-harness', validate: (value) => ({ value: value as object }) },
}

export function createConnection(sdk: Sdk, endpoint: Endpoint): Connection {
  const client = new sdk.Client({ name: 'it-harness', version: '1' })
  let stderr = ''
  const transport =
    'url' in endpoint
      ? httpTransport(sdk, endpoint)
      : stdioTransport(sdk, endpoint, (more) => (stderr = (stderr + more).slice(-STDERR_TAIL)))

  function explain(thrown: unknown): string {
    const { cause, status } = Object(thrown) as { cause?: unknown; status?: unknown }
    const detail = typeof status === 'number' ? `HTTP ${status}` : cause && describeError(cause)
    // What a server wrote as it ended is usually the reason.
    const lastWords = !client.transport && stderr.trim() && ` It wrote: ${stderr.trim()}`
    return endpoint.secrets
      .filter(({ length }) => length >= MIN_SECRET_LENGTH)
      .sort((a, b) => b.length - a.length)
      .reduce(
        (words, secret) => words.replaceAll(secret, '[hidden]'),
        `${describeError(thrown)}${detail ? ` (${detail as string})` : ''}${lastWords || ''}`,
      )
  }

  async function open(signal: AbortSignal): Promise<unknown[]> {
    await raceSignal(client.connect(transport, { timeout: NO_TIMEOUT }), signal)
    return client.getServerCapabilities()?.tools ? raceSignal(listTools(client), signal) : []
  }

  return { client, open, explain, close: () => transport.close() }
}

/** The client's own paging takes a repeating cursor for the end of the list. */
async function listTools(client: Client): Promise<unknown[]> {
  const pages: unknown[][] = []
  const cursors = new Set<string>()
  for (let params = {}; pages.length < MAX_PAGES;) {
    const { tools, nextCursor } = await client.request({ method: 'tools/list', params }, ANY_PAGE, {
      timeout: NO_TIMEOUT,
    })
    if (!Array.isArray(tools)) throw new Error('its answer to tools/list has no list of tools')
    pages.push(tools)
    if (!nextCursor) return pages.flat()
    if (cursors.has(nextCursor)) throw new Error('its list of tools repeats a cursor')
    cursors.add(nextCursor)
    params = { cursor: nextCursor }
  }
  throw new Error(`its list of tools has more than ${MAX_PAGES} pages`)
}

function httpTransport(sdk: Sdk, { url, headers }: Extract<Endpoint, { url: URL }>): Transport {
  const transport = new sdk.StreamableHTTPClientTransport(url, { requestInit: { headers } })
  return closeWith(transport, async (close) => {
    await waitAtMost(transport.terminateSession(), LEAVE_MS).catch(noop)
    await close()
  })
}

function stdioTransport(
  sdk: Sdk,
  { command, args, env, cwd }: Extract<Endpoint, { command: string }>,
  onStderr: (text: string) => void,
): Transport {
  const transport = new sdk.StdioClientTransport({ command, args, env, cwd, stderr: 'pipe' })
  transport.stderr?.on('data', (chunk: Buffer) => onStderr(chunk.toString()))
  // The client ends only the process that it started, which is often `npx` or a shell above the server.
  return closeWith(transport, async (close) => {
    const { pid } = transport
    if (pid === null) return close()
    const members = treeOf([pid])
    const closing = close()
    await waitAtMost(closing, LEAVE_MS).catch(noop)
    await endTree(pid, LEAVE_MS, members)
    await closing
  })
}

/** The client also closes a transport by itself, on a failure. Either way there is one closing to wait for. */
function closeWith(transport: Transport, around: (close: () => Promise<void>) => Promise<void>): Transport {
  const close = transport.close.bind(transport)
  let closing: Promise<void> | undefined
  return Object.assign(transport, { close: () => (closing ??= around(close)) })
}
