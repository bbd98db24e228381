/** One server, from its start to its end, over as many sessions as that takes. */
import type { Client } from '@modelcontextprotocol/client'
import type { Run } from '../../core/types.ts'
import { whileWaiting } from '../../core/waits.ts'
import type { Clock } from '../../streams/clock.ts'
import { noop, onAbort, raceSignal, waitAtMost } from '../../streams/signals.ts'
import { describeFailure, dial, type DialOptions } from './dial.ts'
import { elicit, type Elicit } from './elicitation.ts'
import type { Endpoint } from './endpoint.ts'
import { readOffer, type Offer } from './listing.ts'
import { createOAuth, NotAuthorized, type McpOAuth } from './oauth.ts'
import { NO_TIMEOUT, type Sdk } from './sdk.ts'
import type { Secrets } from './secrets.ts'
import type { Session } from './session.ts'
import { createWire, MAY_HAVE_RUN, NotDelivered } from './wire.ts'

export interface ConnectionOptions {
  connectTimeoutMs: number
  maxResultBytes: number
  clock: Clock
  oauth?: McpOAuth
  onElicitation?: Elicit
  warn(message: string): void
  onOffer(offer: Offer): void
}

export interface Caller {
  signal: AbortSignal
  run?: Run
}

export interface Connection {
  open(): Promise<unknown>
  /** Runs a request, in a new session if the last one has ended. It is sent again only if it cannot have arrived. */
  use<T>(work: (client: Client) => Promise<T>, caller: Caller): Promise<T>
  close(): Promise<void>
}

/** How long a result waits for a list that its call changed, so that the next run has the new tools. */
const RELIST_WAIT_MS = 2000

export function createConnection(
  sdk: Sdk,
  server: string,
  endpoint: Endpoint,
  secrets: Secrets,
  options: ConnectionOptions,
): Connection {
  const { connectTimeoutMs, maxResultBytes, clock, oauth, onElicitation: ask, warn, onOffer } = options
  const closed = new AbortController()
  const sessions = new Set<Session>()
  const outdated = new WeakSet<Session>()
  let current: Session | undefined
  let opening: Promise<Session> | undefined
  let relisting: Promise<void> | undefined
  let deadline = { start: noop, stop: noop }

  const callers = new Set<Caller>()

  /** A server need not say which call a question belongs to, so all that are under way count as waiting. */
  function forPerson<T>(what: string, work: () => Promise<T>): Promise<T> {
    return [...callers].reduce(
      (inner, { run }) =>
        () =>
          whileWaiting(run, what, inner),
      work,
    )()
  }

  const onElicitation: Elicit | undefined =
    ask && ((request) => forPerson(`an answer to ${server}`, async () => raceSignal(ask(request), request.signal)))

  async function withoutDeadline<T>(work: () => Promise<T>): Promise<T> {
    deadline.stop()
    return forPerson(`the sign-in to ${server}`, work).finally(() => deadline.start())
  }

  const signIn = 'url' in endpoint && endpoint.oauth && { url: endpoint.url, client: endpoint.oauth }
  const dialOptions: DialOptions = {
    server,
    clock,
    onElicitation,
    probeMs: connectTimeoutMs / 6,
    streamWaitMs: connectTimeoutMs / 30,
    createWire: () => createWire(maxResultBytes, secrets),
    authorized:
      oauth && signIn
        ? createOAuth(sdk, oauth, { ...signIn, server, secrets, signal: closed.signal, withoutDeadline })
        : (plain) => plain,
    onToolsChanged(session) {
      outdated.add(session)
      relistIfOutdated()
    },
    onLost(session) {
      if (session !== current) return
      warn(secrets.hideAll(`MCP server ${server} has stopped: its next call starts it again.${session.lastWords()}`))
    },
  }

  async function list(session: Session, timeout: number): Promise<void> {
    outdated.delete(session)
    const offer = await session.run((client) => readOffer(client, 'url' in endpoint, { timeout }))
    onOffer(offer)
  }

  function relistIfOutdated(): void {
    const session = current
    if (relisting || session?.state !== 'open' || !outdated.has(session)) return
    relisting = list(session, connectTimeoutMs)
      .catch((thrown: unknown) => {
        if (session.state !== 'open') return
        warn(secrets.hideAll(`MCP server ${server} keeps its earlier tools: ${describeFailure(thrown)}`))
      })
      .finally(() => {
        relisting = undefined
        relistIfOutdated()
      })
  }

  async function openSession(): Promise<Session> {
    const waiting = new AbortController()
    const stopListening = onAbort(closed.signal, () => waiting.abort('The connection is closed.'))
    const giveUp = (): void => waiting.abort(`it was not ready after ${connectTimeoutMs} ms`)
    deadline = { start: () => void (deadline.stop = clock.after(connectTimeoutMs, giveUp)), stop: noop }
    deadline.start()
    try {
      const session = await dial(sdk, endpoint, dialOptions, (each) => list(each, NO_TIMEOUT), waiting.signal)
      for (const each of sessions) if (each.state === 'closed') void each.close().then(() => sessions.delete(each))
      sessions.add((current = session))
      relistIfOutdated()
      return session
    } finally {
      deadline.stop()
      deadline = { start: noop, stop: noop }
      stopListening()
    }
  }

  async function open(): Promise<Session> {
    if (current?.state === 'open' && !closed.signal.aborted) return current
    return (opening ??= openSession().finally(() => (opening = undefined)))
  }

  function use<T>(work: (client: Client) => Promise<T>, { signal, run }: Caller): Promise<T> {
    const caller = { signal, run }
    callers.add(caller)
    return send(work, signal).finally(() => callers.delete(caller))
  }

  async function send<T>(work: (client: Client) => Promise<T>, signal: AbortSignal): Promise<T> {
    for (let isRepeat = false; ; isRepeat = true) {
      let session: Session | undefined
      try {
        session = await raceSignal(open(), signal)
        const result = await session.run(work)
        if (relisting) await raceSignal(waitAtMost(relisting, RELIST_WAIT_MS), signal).catch(noop)
        return result
      } catch (thrown) {
        signal.throwIfAborted()
        if (thrown instanceof NotDelivered) session?.retire()
        if (thrown instanceof NotDelivered && !isRepeat) continue
        const outcome = session ? await outcomeOf(thrown, session, signal) : ' The call did not run.'
        throw new Error(
          secrets.hideAll(`MCP server ${server}: ${describeFailure(thrown).replace(/\.?$/, '.')}${outcome}`),
        )
      }
    }
  }

  /** Tells the model whether it is safe to call again. */
  async function outcomeOf(thrown: unknown, session: Session, signal: AbortSignal): Promise<string> {
    if (thrown instanceof sdk.UrlElicitationRequiredError && onElicitation) {
      for (const question of thrown.elicitations) {
        const { action } = await elicit(onElicitation, server, question, signal)
        if (action !== 'accept') return ' The user did not agree to open its page.'
      }
      return ' The user was sent to its page. Call again once they have finished there.'
    }
    if (thrown instanceof sdk.ProtocolError) return ''
    if (thrown instanceof sdk.SdkError && thrown.code === sdk.SdkErrorCode.CapabilityNotSupported) {
      return ' It needs an answer from this client, which can only pass questions to the option onElicitation.'
    }
    const { status, cause } = Object(thrown) as { status?: number; cause?: { code?: string } }
    const isRefused = thrown instanceof NotDelivered || thrown instanceof NotAuthorized || (status ?? 500) < 500
    if (isRefused || cause?.code === 'ECONNREFUSED') return ' The call did not run.'
    return ` ${MAY_HAVE_RUN}${session.state === 'closed' ? session.lastWords() : ''}`
  }

  async function close(): Promise<void> {
    closed.abort()
    await opening?.catch(noop)
    await Promise.all([...sessions].map((each) => each.close()))
  }

  return { open, use, close }
}
