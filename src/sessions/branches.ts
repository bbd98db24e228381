/** Going back in a session, and going on from it in another. Both only append, so they work on any store. */
import type { SessionPoint } from '../frames/params.ts'
import { assertId, refuse } from './admit.ts'
import { closing, entriesInForce, idOf, messageEntry, replayInSlices, type Stamp } from './conversation.ts'
import { loadSession, type Loaded } from './load.ts'
import type { History, Locker, LockOptions, SessionEntry } from './store.ts'
import { inTurn } from './turns.ts'

const LEFT_BEHIND =
  'The call was left in the session that this one was forked from. It may or may not take effect there.'

export interface ForkOptions extends Pick<LockOptions, 'signal'> {
  /** Where the copy ends: at the end by default. */
  at?: SessionPoint
}

/**
 * Takes back all that follows a point: messages, pending calls and notes. It waits for the session's turn, and appends
 * one entry. An id that the conversation does not have rejects with a HarnessError of kind `not_found`.
 *
 * @example
 * await rewindSession(sessions, 'thread-1', { after: question.id })
 * await bot.run([], { session: 'thread-1' }) // Answers the question afresh.
 */
export async function rewindSession(
  store: History & Locker,
  session: string,
  point: SessionPoint,
  { signal }: Pick<LockOptions, 'signal'> = {},
): Promise<void> {
  assertId(session, 'A session id')
  const rewind = async (): Promise<void> => {
    const entries = rewindEntries(await loadSession(store, session), point)
    if (entries.length > 0) await store.append(session, entries)
  }
  await inTurn((id) => store.lock(id, { signal }), session, rewind)
}

/**
 * Copies a session, with its ids, times and notes, to a new one in a single write. A call that has no result is closed
 * in the copy, so that it cannot be approved twice. It rejects if `from` does not exist, or `to` does.
 *
 * @example
 * await forkSession(sessions, 'thread-1', 'thread-2', { at: { before: question.id } })
 */
export async function forkSession(
  store: History & Locker,
  from: string,
  to: string,
  { at, signal }: ForkOptions = {},
): Promise<void> {
  for (const session of [from, to]) assertId(session, 'A session id')
  const entries = await store.read(from)
  if (entries.length === 0) refuse(`There is no session ${JSON.stringify(from)}`, 'not_found')
  const length = at === undefined ? entries.length : lengthAt((await replayInSlices(entries)).stamps, at)
  const copy: SessionEntry[] = Array.from(entriesInForce(entries.slice(0, length)), ([index, entry]) =>
    entry.type === 'message' ? { ...entry, id: idOf(entry, index) } : entry,
  )
  const { open } = await replayInSlices(copy)
  if (open.size > 0) copy.push(messageEntry(closing([...open.values()], LEFT_BEHIND)))
  const create = async (): Promise<void> => {
    if ((await store.read(to)).length > 0) refuse(`The session ${JSON.stringify(to)} exists already`)
    if (copy.length > 0) await store.append(to, copy)
  }
  await inTurn((id) => store.lock(id, { signal }), to, create)
}

/** The entry that rewinds to a point, or none when no message follows it. */
export function rewindEntries({ entries, conversation }: Loaded, point: SessionPoint): SessionEntry[] {
  const rewind = lengthAt(conversation.stamps, point)
  if (rewind === undefined) return []
  // A release that knows no rewind still leaves these out.
  const messages = [...entriesInForce(entries)].flatMap(([index, { type }]) =>
    index >= rewind && type === 'message' ? index : [],
  )
  return [{ type: 'omit', messages, attachments: [], rewind }]
}

/** How many entries come before the first message that follows a point. */
function lengthAt(stamps: readonly Stamp[], point: SessionPoint): number | undefined {
  const { before, after } = point ?? {}
  const wanted = before ?? after
  if (typeof wanted !== 'string' || (before !== undefined && after !== undefined)) {
    refuse('A point in a session is { before: id } or { after: id }')
  }
  const isWanted = ({ id, replyId }: Stamp): boolean => id === wanted || replyId === wanted
  const at = before === undefined ? stamps.findLastIndex(isWanted) : stamps.findIndex(isWanted)
  if (at < 0) refuse(`The conversation has no message with the id ${JSON.stringify(wanted)}`, 'not_found')
  return stamps[before === undefined ? at + 1 : at]?.index
}
