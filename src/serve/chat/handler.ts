/** A whole web chat behind one function from `Request` to `Response`. */
import { assertFunction, assertPositive } from '../../core/checks.ts'
import { toFrames } from '../../core/compose.ts'
import { createHarnessErrorFrame } from '../../frames/errors.ts'
import { end } from '../../frames/factories.ts'
import { assertJson, readBody } from '../body.ts'
import { errorHeaders, isClientError, refuse, toClientError } from '../errors.ts'
import { invalid } from '../fields.ts'
import { createSlots, endsWithin } from '../slots.ts'
import { toSseResponse } from '../sse.ts'
import { aiSdkOf } from '../ui/stream.ts'
import { pulledStream } from '../web-streams.ts'
import { createChats, type Caller, type OpenChat } from './chats.ts'
import { lastRun, terminalOf } from './log.ts'
import { listChats, readId } from './names.ts'
import { settleChats, type ChatHandlerOptions, type ChatSettings, type ChatUser, type Identify } from './options.ts'
import { PROTOCOLS, type ChatProtocol, type Following } from './protocols.ts'

export interface ChatHandler {
  /** It never rejects. */
  (request: Request): Promise<Response>
  /** Refuses new runs, lets the others finish for `graceMs` (30 seconds by default), and then ends and saves them. */
  close(options?: { graceMs?: number }): Promise<void>
}

/** `path` is what follows the base path. It throws what is to be refused. */
export type ChatRoutes = (request: Request, path: string, caller: Caller, protocol: ChatProtocol) => Promise<Response>

/**
 * Serves an agent to `useChat`, with chats that the server keeps for each user. Under `basePath` it answers `POST /`
 * (send, approve, edit, regenerate), `GET /` (the user's chats), `GET /ID` (history), `GET /ID/stream` (attach again),
 * `POST /ID/stop` and `DELETE /ID`.
 *
 * @example
 * const handler = chatHandler({
 *   agent: agent({ model, sessions }),
 *   identify: async (request) => ({ user: await signedIn(request) }),
 * })
 * export { handler as GET, handler as POST, handler as DELETE }
 */
export function chatHandler<Context = unknown>(options: ChatHandlerOptions<Context>): ChatHandler {
  assertFunction(options?.identify, 'chatHandler: identify')
  const { identify, protocol = 'ui', maxConcurrentRuns = 1000, maxRunsPerUser = 10 } = options
  const basePath = (options.basePath ?? '/api/chat').replace(/\/$/, '')
  if (!/^(\/|$)/.test(basePath)) throw new TypeError(`chatHandler: basePath must begin with a slash, not ${basePath}`)
  if (!Object.hasOwn(PROTOCOLS, protocol))
    throw new TypeError(`chatHandler: protocol must be ui or ag-ui, not ${protocol}`)
  assertPositive(maxConcurrentRuns, 'chatHandler: maxConcurrentRuns')
  assertPositive(maxRunsPerUser, 'chatHandler: maxRunsPerUser')
  const slots = createSlots(maxConcurrentRuns, maxRunsPerUser, 'This user')
  const settings = settleChats(options, slots, 'chatHandler')
  const route = chatRoutes(settings)
  let drained: Promise<void> | undefined

  async function handle(request: Request): Promise<Response> {
    let user: string | undefined
    try {
      const { pathname } = new URL(request.url)
      if (!`${pathname}/`.startsWith(`${basePath}/`))
        refuse(404, 'unknown_url', `This handler's basePath is ${basePath}.`)
      const known = await identified(identify, request)
      if (known instanceof Response) return known
      user = known.user
      return await route(request, pathname.slice(basePath.length), { ...known, client: user }, PROTOCOLS[protocol])
    } catch (thrown) {
      const { content } = createHarnessErrorFrame(thrown)
      if (!isClientError(content)) settings.report(content, { user })
      // `useChat` shows the body as its error's message.
      const error = toClientError(content)
      return new Response(error.message, { status: error.status, headers: errorHeaders(error) })
    }
  }

  async function close({ graceMs = 30_000 } = {}): Promise<void> {
    // Durable runs go on without this host.
    await endsWithin((drained ??= slots.drain()), options.durable ? 0 : graceMs)
    slots.stop()
    await drained
  }

  return Object.assign(handle, { close })
}

export async function identified(identify: Identify<any>, request: Request): Promise<ChatUser | Response> {
  const known = (await identify(request)) || refuse(401, 'auth', 'Sign in to chat.')
  if (known instanceof Response) return known
  if (typeof known.user === 'string' && known.user !== '') return known
  throw new TypeError('identify must give { user } with a string that is not empty, a Response, or nothing')
}

export function chatRoutes(settings: ChatSettings): ChatRoutes {
  const chats = createChats(settings)
  const json = (body: object): Response => Response.json(body, { headers: { 'cache-control': 'no-store' } })

  return async (request, path, caller, protocol) => {
    const aiSdk = aiSdkOf(request.headers, settings.aiSdk)

    /** To leave is only to detach. */
    function follow(id: string, chat: OpenChat, show: (chat: Following) => AsyncIterable<object>): Promise<Response> {
      const left = new AbortController()
      const frames = chat.live?.follow(AbortSignal.any([left.signal, request.signal]))
      try {
        const events = show({ ...chat, id, aiSdk, frames: frames ?? toFrames(lastRun(chat)?.frames ?? [end()]) })
        return toSseResponse(
          pulledStream(events, () => left.abort()),
          { ...protocol.sse, clock: settings.clock },
        )
      } catch (thrown) {
        left.abort()
        throw thrown
      }
    }

    const [segment, ...rest] = path.split('/').filter(Boolean)
    const id = segment === undefined ? '' : readId(decoded(segment), "The chat's id")
    switch ([request.method, ...(id ? ['ID'] : []), ...rest].join(' ')) {
      case 'POST': {
        assertJson(request)
        const { chat, sent, respond } = protocol.read(
          await readBody(request, settings.maxBodyBytes, settings.slots.stopping),
        )
        const opened = await chats(caller, chat).send(sent)
        return follow(chat, opened, (following) => respond(following, opened.isNew))
      }
      case 'GET':
        return json(await listChats(settings, caller.user, new URL(request.url).searchParams.get('after')))
      case 'GET ID': {
        const chat = await chats(caller, id).open()
        return json({ id, messages: await protocol.history(chat.exchanges), resume: needsPage(chat) })
      }
      case 'GET ID stream': {
        // Even a finished answer is sent, since the page may have lost its connection before the end.
        const chat = await chats(caller, id).open()
        return chat.exchanges.length > 0 ? follow(id, chat, protocol.replay) : new Response(null, { status: 204 })
      }
      case 'POST ID stop': {
        const message = new URL(request.url).searchParams.get('message')
        return json({ stopped: await chats(caller, id).stop(message ? readId(message, 'message') : undefined) })
      }
      case 'DELETE ID':
        return json({ deleted: await chats(caller, id).delete() })
      default:
        return refuse(404, 'unknown_url', `A chat has no ${request.method} ${path.slice(0, 200) || '/'}.`)
    }
  }
}

/** A run is under way, or waits for a tool of the page, which runs when the page hears of the call. */
function needsPage(chat: OpenChat): boolean {
  const terminal = terminalOf(lastRun(chat))
  const pending = terminal?.type === 'END' ? (terminal.content?.pending ?? []) : []
  return chat.live !== undefined || pending.some(({ awaiting }) => awaiting === 'result')
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment)
  } catch {
    return invalid("The chat's id", 'is not validly escaped')
  }
}
