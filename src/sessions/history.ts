import { assertFunction } from '../core/checks.ts'
import { passingThrough, passUntil, type Passing } from '../core/pass-through.ts'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import { settle } from '../core/settle.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Layer, Run, Stage } from '../core/types.ts'
import { whileWaiting } from '../core/waits.ts'
import { aborted, describeError, HarnessError, truncated } from '../frames/errors.ts'
import { abort, error } from '../frames/factories.ts'
import { isTerminal, usageOf } from '../frames/guards.ts'
import type { Message } from '../frames/messages.ts'
import type { ErrorContent, Terminal } from '../frames/types.ts'
import { recover, type RecoverOptions } from '../layers/recovery/recover.ts'
import { SESSION_NOTES, type SessionNotes } from '../parts/scope-keys.ts'
import { warn } from '../platform/warn.ts'
import { raceSignal } from '../streams/signals.ts'
import { admit, assertId } from './admit.ts'
import { rewindEntries } from './branches.ts'
import {
  createConversation,
  joinMessages,
  replayInSlices,
  withoutInterrupted,
  type Conversation,
} from './conversation.ts'
import { createJournal } from './journal.ts'
import { loadSession } from './load.ts'
import { readAheadWhile } from './read-ahead.ts'
import type { History, Locker, SessionEntry } from './store.ts'
import { awaitTurn } from './turns.ts'

export interface HistoryOptions {
  /** How to repair a run's first request if it is refused and no `recover` layer inside has seen it, or not at all. On by default. */
  recover?: Omit<RecoverOptions, 'around'> | false
}

/** A session that is locked and read, with the request taken in but not yet stored. */
interface Turn {
  /** The messages at its end that no model has answered. */
  unanswered: Message[]
  admitted: SessionEntry[]
  /** The whole conversation, with the request. */
  messages: Message[]
  /** Only its end, to which the run adds. */
  conversation: Conversation
  append(entries: SessionEntry[]): Promise<void>
  release(): Promise<void>
}

/**
 * Puts the stored conversation before the request of a run that names a `session`, and saves what the run adds
 * as it happens. It goes outside the loop. Runs of one session take turns.
 *
 * @example
 * const harness = wrap(loop(wrap(model, recover(), retry())), history(memorySessions()))
 * await collect(harness([param('session', 'thread-1'), text('Hello')]))
 */
export function history(store: History & Locker, options: HistoryOptions = {}): Layer {
  if (typeof store === 'function') {
    throw new TypeError(
      'history, or the function that makes its store, was not called. Write history(memorySessions())',
    )
  }
  for (const method of ['append', 'read', 'lock'] as const) {
    assertFunction(store?.[method], `The session store's ${method}`)
  }
  const recovery = options.recover !== false && recover({ ...options.recover, around: 'loop' })
  return (inner) => {
    const recovering = recovery ? recovery(inner) : inner
    return answer(
      passingThrough(async function* (request, run) {
        if (request.params.session === undefined)
          return yield passUntil(inner(requestFrames(request), run), () => false)
        let turn: Turn
        try {
          turn = await beginTurn(store, request, run)
        } catch (thrown) {
          return yield run?.signal?.aborted ? aborted(run.signal) : error(storeFailure('opened', thrown))
        }
        yield* takeTurn(recovering, turn, request, run)
      }),
    )
  }
}

async function beginTurn(store: History & Locker, request: ModelRequest, run: Run | undefined): Promise<Turn> {
  const signal = run?.signal
  const { session, sessionTurn } = request.params
  assertId(session, 'A session id')
  const release = await whileWaiting(
    run,
    "the session's lock",
    () => awaitTurn(store.lock(session, { signal }), signal),
    { counts: true },
  )
  try {
    const loaded = await raceSignal(loadSession(store, session), signal)
    const stored = loaded.entries
    const rewind = sessionTurn?.rewind === undefined ? [] : rewindEntries(loaded, sessionTurn.rewind)
    const before = rewind.length > 0 ? await replayInSlices([...stored, ...rewind]) : loaded.conversation
    const answered = before.stamps.findLastIndex(({ index }) => isModelsOwn(stored[index]))
    const unanswered = before.messages.slice(answered + 1)
    const conversation = createConversation(before)
    const admitted = [...rewind, ...admit(conversation, request, before.stamps)]
    const messages = joinMessages(before, conversation)
    return {
      unanswered,
      admitted,
      messages,
      conversation,
      release,
      append: (entries) => store.append(session, entries),
    }
  } catch (thrown) {
    await release()
    throw thrown
  }
}

function isModelsOwn(entry: SessionEntry | undefined): boolean {
  return entry?.type === 'message' && entry.message.role === 'assistant' && !entry.given
}

async function* takeTurn(inner: Stage, turn: Turn, request: ModelRequest, run?: Run): Passing<void> {
  const { admitted, conversation } = turn
  const { pending } = conversation
  const messages = request.messages.length > 0 ? turn.messages : withoutInterrupted(turn.messages)
  const { sessionTurn, ...given } = request.params
  const params = { ...given, ...(pending.length > 0 && { pending }) }
  let failure: ErrorContent | undefined
  let terminal: Terminal | undefined
  let released: Promise<void> | undefined
  let isStoreStuck = false
  let hasReaderLeft = false

  const journal = createJournal(conversation, sessionTurn?.replyId, turn.append, (thrown) => {
    failure = storeFailure('saved', thrown)
    // After an abort or a `break`, no frame can tell of it.
    if (run?.signal?.aborted || hasReaderLeft) warn(failure.message, 'SessionWarning')
    reply.cancel(failure.message)
  })
  const { length } = conversation.messages
  const notes: SessionNotes = {
    session: request.params.session!,
    get: (name) => (Object.hasOwn(conversation.notes, name) ? conversation.notes[name] : undefined),
    set: journal.note,
    unanswered: () =>
      conversation.messages.slice(length).some(({ role }) => role === 'assistant') ? [] : turn.unanswered,
  }
  // The supervisor feeds the journal, so a cancelled run is saved and unlocked whether or not anyone reads on.
  const reply = superviseRun(
    (own) => inner(requestFrames({ messages, params }, { sharesMessages: true }), own),
    SESSION_NOTES.provide(run, notes),
    { onFrame: journal.add, onClose: () => void (released = endTurn()) },
  )

  async function endTurn(): Promise<void> {
    journal.add(abort()) // Ends a reply that threw.
    await journal.saving
    try {
      await turn.release()
    } catch (thrown) {
      failure ??= storeFailure('unlocked', thrown)
    }
  }

  /** After a cancel a slow write goes on without the reader, and the lock is held until it ends. */
  async function waitFor(work: Promise<void> | undefined): Promise<void> {
    if (!isStoreStuck) await settle(() => work, run).catch(() => (isStoreStuck = true))
  }

  try {
    journal.write(admitted)
    // The inner stage gets the decided calls as pending, but from here on they count as running.
    for (const entry of admitted) if (entry.type === 'pending') conversation.add(entry)
    await waitFor(journal.saving)
    const frames = readAheadWhile(reply, () => conversation.open.size > 0)
    const rest = passUntil(frames, (frame) => journal.saving !== undefined || isTerminal(frame))
    for (let frame; (frame = yield rest);) {
      // Tools start at the read after their STEP, so they wait for this write too.
      if (journal.saving) await waitFor(journal.saving)
      if (isTerminal(frame)) terminal = frame
      else yield frame
    }
  } finally {
    hasReaderLeft = !terminal
    await reply.return()
    await waitFor(released)
  }
  terminal ??= truncated('history')
  yield failure ? failed(terminal, failure, run?.signal) : terminal
}

function storeFailure(verb: string, thrown: unknown): ErrorContent {
  if (thrown instanceof HarnessError) return thrown.content
  const message = `The session could not be ${verb}: ${describeError(thrown)}`
  return { message, source: 'history', kind: 'storage', retryable: false }
}

/** A cancelled run can end only with ABORT, which then carries the failure. */
function failed(terminal: Terminal, failure: ErrorContent, signal: AbortSignal | undefined): Terminal {
  const usage = usageOf(terminal)
  if (signal?.aborted) return abort(describeError(signal.reason), { error: failure, ...(usage && { usage }) })
  return error({ ...failure, ...(terminal.type === 'ERROR' && { cause: terminal.content }), ...(usage && { usage }) })
}
