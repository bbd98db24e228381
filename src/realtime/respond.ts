/** One model call on the line: the request goes to the server, and its response comes out as frames. */
import { abort, aborted, describeError, end, error, event, onAbort, step } from 'it-harness'
import type { ErrorContent, Frame, ModelRequest, Usage } from 'it-harness'
import type { Held } from './conversation.ts'
import type { Line } from './line.ts'
import { createReply, type Reply } from './reply.ts'
import { isSettled, type Utterance } from './speech.ts'
import { newId } from './wire.ts'

/** How long a cancelled turn waits for its usage. That is well inside the time that a run has to settle. */
const USAGE_MS = 250
/** How long a new response waits for the server to end a cancelled one. */
const CANCEL_MS = 1000
/** How long a transcript waits for its sound. */
const SOUND_MS = 250
const TRANSCRIPT_MS = 2000

export function invalid(thrown: unknown, source: string): ErrorContent {
  return { message: describeError(thrown), source, kind: 'invalid_request', retryable: false }
}

/** `spoken` are the user's turns that the request does not hold. Their words go out before those of the reply. */
export async function* respond(
  line: Line,
  request: ModelRequest,
  signal: AbortSignal,
  spoken: Utterance[] = [],
): AsyncGenerator<Frame> {
  const { conversation, changes, config } = line
  const said = spoken.map(({ entry }) => entry)
  const before = [...conversation.entries, ...said]
  let hasChanged: boolean
  try {
    hasChanged = line.configure(request.params)
    conversation.admit(request)
    conversation.entries.push(...said)
  } catch (thrown) {
    conversation.entries = before
    return yield error(invalid(thrown, config.provider))
  }

  // A response that the server began stands, unless this request would have made it another.
  line.decline(({ outcome }) => outcome?.reason === 'aborted')
  const offered = line.replies.find(({ state }) => state === 'offered')
  const wasBehind = offered && line.sync()
  const isStale = line.isLayered ? wasBehind || hasChanged : request.messages.length > 0
  const reply = offered && !isStale ? offered : await ask(line, signal)
  if (!reply) return yield aborted(signal)
  reply.state = 'taken'

  let interruption: ReturnType<Reply['interrupt']> | undefined
  let usage: Usage | undefined

  function keep(kept: Held[]): void {
    for (const held of kept) {
      conversation.entries.push(held.entry)
      if (reply!.socket === line.socket) conversation.hold(held)
    }
  }

  function stop(): void {
    if (reply!.state === 'released') return
    usage = takeUsage(reply!)
    interruption = reply!.interrupt()
    if (reply!.outcome?.failure) for (const { entry } of interruption.kept) entry.isFailed = true
    keep(interruption.kept)
    line.update()
  }

  const stopListening = onAbort(signal, stop)
  try {
    yield* play(line, reply, signal, spoken)
    const { reason = 'aborted', failure } = signal.aborted ? {} : reply.outcome!
    if (reason !== 'aborted' && !failure) {
      usage = takeUsage(reply)
      keep(reply.finish())
      line.update()
      return yield* [
        step(reason, { ...(usage && { usage }), model: config.model, provider: config.provider }),
        end(reason),
      ]
    }

    stop()
    if (failure) {
      // Left in the conversation, what the service refused would fail every later turn too.
      if (failure.kind === 'invalid_request') conversation.entries = before
      return yield error({ ...failure, ...(usage && { usage }) })
    }
    yield event('interrupted', { heardMs: interruption!.heardMs })
    await changes.until(() => reply.isOver && spoken.every(isSettled), { ms: USAGE_MS })
    yield* [...line.notices.splice(0), ...line.speech.report(), ...interruption!.lastWords]
    yield signal.aborted ? aborted(signal, usage) : abort('The service cancelled the response', usage && { usage })
  } finally {
    stopListening()
    stop()
  }
}

function takeUsage(reply: Reply): Usage | undefined {
  const { usage } = reply
  reply.usage = undefined
  return usage
}

/** A conversation takes one response at a time, so one that was cancelled has to end first. */
async function ask(line: Line, signal: AbortSignal): Promise<Reply | undefined> {
  line.decline()
  await line.changes.until(() => line.replies.every(({ isOver }) => isOver), { signal, ms: CANCEL_MS })
  if (signal.aborted) return void line.sync()
  line.decline()
  for (const each of line.replies) each.isOver = true
  const reply = createReply(line.config, line.connect(), 'taken')
  line.replies.push(reply)
  line.sync()
  reply.socket.send({ type: 'response.create', event_id: newId('create') })
  return reply
}

/** Gives the reply's frames as the reader asks for them, until there are no more or it is stopped. */
async function* play(line: Line, reply: Reply, signal: AbortSignal, spoken: Utterance[]): AsyncGenerator<Frame> {
  const { changes, speech, config } = line
  const isStopped = (): boolean => signal.aborted || reply.outcome?.reason === 'aborted'
  const deadline = config.clock.now() + (config.transcriptTimeoutMs ?? TRANSCRIPT_MS)
  const unread = (): number => reply.items.reduce((sum, { unreadBytes }) => sum + unreadBytes, 0)

  function first(take: (item: Reply['items'][number]) => Frame | undefined): Frame | undefined {
    let frame: Frame | undefined
    reply.items.some((item) => (frame = take(item)))
    line.update()
    return frame
  }

  // The sound does not wait for the user's words. All else does, so that the messages are in order.
  const isHeard = (): boolean => spoken.every(isSettled) || reply.outcome?.failure !== undefined
  while (!isStopped() && !isHeard()) {
    const sound = first((item) => item.takeSound())
    const hasNews = (): boolean =>
      isStopped() || isHeard() || reply.items.some((item) => item.heardBytes < item.arrivedBytes)
    if (sound) yield sound
    else if (!(await changes.until(hasNews, { signal, ms: Math.max(0, deadline - config.clock.now()) }))) break
  }
  if (!isStopped()) yield* speech.report()

  for (let awaitsSound = true; !isStopped();) {
    const frame = line.notices.shift() ?? first((item) => item.take(awaitsSound && !reply.outcome))
    awaitsSound ||= frame?.type === 'AUDIO'
    if (frame) yield frame
    else if (reply.outcome) return
    else {
      const held = unread()
      const hasNews = (): unknown => reply.outcome ?? unread() !== held
      awaitsSound = (await changes.until(hasNews, { signal, ms: held > 0 ? SOUND_MS : undefined })) && awaitsSound
    }
  }
}
