import type { ModelRequest } from '../../core/request.ts'
import { describeError } from '../../frames/errors.ts'
import { sleep } from '../../streams/clock.ts'
import { noop, onAbort, raceSignal } from '../../streams/signals.ts'
import { OVERLOADED, RATE_LIMITED, type Fault, type Faults } from '../faults.ts'
import type { Refusal } from '../requests/rule.ts'
import { track } from '../resources.ts'
import { createPlayer, STATUS_OF_KIND, toFailure, type Failure, type ScriptLine, type Take } from '../script.ts'
import { chatProtocol } from './chat.ts'
import { geminiProtocol } from './gemini.ts'
import { listen, type MockServer } from './listen.ts'
import { messagesProtocol } from './messages.ts'
import { demand, type MockProtocol, type Protocol, type Wire } from './protocol.ts'
import { replyEvents, toWireFailure, type ReplyEvents } from './reply.ts'
import { responsesProtocol } from './responses.ts'
import { assertStrictOptions, fitTake, judge, providerAt, type StrictOptions, type Verdict } from './strict.ts'

/** A request as it arrived, and as the messages and settings that a script sees. */
export interface MockRequest extends ModelRequest {
  protocol: MockProtocol
  headers: Record<string, string>
  body: Wire
  /** Why a strict mock refused it, if it did. */
  refusals?: string[]
}

export interface MockProvider {
  /** Answers any URL that ends in /messages, /chat/completions, /responses or :streamGenerateContent. Nothing leaves the process. */
  fetch: typeof fetch
  /** Serves the same on a loopback port. */
  listen(): Promise<MockServer>
  /** Puts faults on the wire from now on. */
  inject(faults: Pick<Faults, 'draw'>): MockProvider
  /**
   * From now on refuses all that `checkRequest` finds, a prompt that outgrows the model's window, and thinking that
   * comes back after what it is bound to has changed. It answers with the service's status and words.
   */
  strict(options?: StrictOptions): MockProvider
  /** Every request so far. One that could not be read has no messages. */
  readonly requests: MockRequest[]
  /** How many replies are neither finished nor dropped by their client. */
  readonly openConnections: number
}

const PROTOCOLS = [messagesProtocol, chatProtocol, responsesProtocol, geminiProtocol]

const FAULTY_ENDINGS: Partial<Record<Fault['kind'], Partial<Take>>> = {
  cut: { cut: true },
  reset: { cut: 'reset' },
  stall: { hang: true },
  overload: { error: OVERLOADED },
}

/**
 * A provider that streams these replies, one for each request. It refuses a broken conversation, and more after `strict()`.
 *
 * @example
 * const provider = mockProvider({ error: { status: 429 } }, 'Hello.')
 * const claude = anthropic({ model: 'any', apiKey: 'any', fetch: provider.fetch })
 */
export function mockProvider(...script: ScriptLine[]): MockProvider {
  const takeFor = createPlayer(script)
  const requests: MockRequest[] = []
  const connections = new Set<AbortController>()
  let faults: Pick<Faults, 'draw'> | undefined
  let strictness: StrictOptions | undefined

  async function respond(incoming: Request, connection: AbortController): Promise<Response> {
    const { host, pathname } = new URL(incoming.url)
    const protocol = PROTOCOLS.find(({ path }) => incoming.method === 'POST' && path.test(pathname))
    if (!protocol) return refuse(chatProtocol, { message: `No route for ${incoming.method} ${pathname}`, status: 404 })
    const headers = Object.fromEntries(incoming.headers)
    const request: MockRequest = { messages: [], params: {}, protocol: protocol.name, headers, body: {} }
    requests.push(request)
    const named = protocol.path.exec(pathname)!.groups
    let take: Take
    let fault: Fault | undefined
    let verdict: Verdict = { refusals: [], stamps: {} }
    try {
      const body = (request.body = (await incoming.json()) as Wire)
      const model = named?.model ?? body.model
      demand(typeof model === 'string' && model !== '', 'model: Field required')
      demand(named || body.stream === true, 'The mock provider only streams: set stream to true')
      const read = (): ModelRequest => Object.assign(request, protocol.decode(body))
      if (strictness)
        verdict = judge(protocol, request, read, { provider: providerAt(host, pathname), model, ...strictness })
      else read()
      const [refusal] = verdict.refusals
      if (refusal) {
        request.refusals = verdict.refusals.map(({ message }) => message)
        return refuse(protocol, toFailure({ status: 400, ...refusal }))
      }
      fault = faults?.draw(request)
      if (fault?.kind === 'rate_limit') return refuse(protocol, RATE_LIMITED)
      take = await takeFor(request)
    } catch (thrown) {
      return refuse(protocol, toFailure({ message: describeError(thrown), status: 400 }))
    }
    if (take.error && !take.hasOutput) return refuse(protocol, take.error)
    const reply = replyEvents(protocol, fitTake(take, verdict), { ...request.body, ...named }, verdict.stamps)
    if (named?.whole) return take.error ? refuse(protocol, take.error) : Response.json(reply.whole())
    const body = toBody(eventsOf(take, reply, fault, connection.signal), connection)
    return new Response(body, { headers: { 'content-type': 'text/event-stream' } })
  }

  async function serve(input: string | URL | Request, init?: RequestInit): Promise<Response> {
    const signal = init?.signal ?? (input instanceof Request ? input.signal : undefined)
    signal?.throwIfAborted()
    const incoming = new Request(input, { ...init, signal: null })
    const connection = new AbortController()
    connections.add(connection)
    track({ what: 'a connection to the mock provider', kind: 'io', isOpen: () => connections.has(connection) })
    const stopListening = onAbort(signal, () => connection.abort(signal?.reason))
    onAbort(connection.signal, () => {
      stopListening()
      connections.delete(connection)
    })
    const response = await raceSignal(respond(incoming, connection), connection.signal)
    if (response.headers.get('content-type') !== 'text/event-stream') connection.abort()
    return response
  }

  const provider: MockProvider = {
    fetch: serve,
    listen: () => listen(serve),
    inject(given) {
      faults = given
      return provider
    },
    strict(options = {}) {
      assertStrictOptions(options)
      strictness = options
      return provider
    },
    requests,
    get openConnections() {
      return connections.size
    },
  }
  return provider
}

function refuse(protocol: Protocol, failure: Failure & Refusal): Response {
  const { kind = '', retryable, retryAfterMs: wait } = failure
  const status = failure.status ?? STATUS_OF_KIND[kind] ?? (retryable ? 500 : 400)
  const headers =
    wait === undefined ? undefined : { 'retry-after': `${Math.ceil(wait / 1000)}`, 'retry-after-ms': `${wait}` }
  return Response.json(protocol.encoding.error(toWireFailure(protocol, failure)), { status, headers })
}

async function* eventsOf(
  take: Take,
  { output, ending, failing }: ReplyEvents,
  fault: Fault | undefined,
  signal: AbortSignal,
): AsyncGenerator<string> {
  let sent = 0
  let last: string | undefined
  for (const event of output) {
    if (sent++ === fault?.after && fault.kind !== 'duplicate') break
    if (take.delayMs) await sleep(take.delayMs, signal)
    yield (last = event)
    if (fault?.kind === 'duplicate' && sent === fault.after + 1) yield event
  }
  if (fault?.kind === 'duplicate' && sent <= fault.after) yield last!
  const { hang, error, cut } = { ...take, ...(fault && FAULTY_ENDINGS[fault.kind]) }
  if (hang) await sleep(Infinity, signal)
  if (error) yield* failing(error)
  else if (cut === 'reset')
    throw new TypeError('terminated') // What Node's fetch says of a broken connection.
  else if (!cut) yield* ending()
}

/** Makes an event only when the client asks for one. The connection closes with the body, and the body with it. */
function toBody(events: AsyncGenerator<string>, connection: AbortController): ReadableStream<Uint8Array> {
  const { signal } = connection
  return new ReadableStream(
    {
      start(body) {
        onAbort(signal, () => {
          body.error(signal.reason) // This does nothing to a body that has closed.
          events.return(undefined).catch(noop)
        })
      },
      async pull(body) {
        try {
          const next = await events.next()
          if (!next.done) return body.enqueue(Buffer.from(next.value))
          body.close()
          connection.abort()
        } catch (thrown) {
          connection.abort(thrown)
        }
      },
      cancel: () => connection.abort(),
    },
    { highWaterMark: 0 },
  )
}
