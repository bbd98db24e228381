import { isDeepStrictEqual } from 'node:util'
import { loadSession } from '../sessions/load.ts'
import type { History, Locker, SessionEntry } from '../sessions/store.ts'
import { sleep } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import type { Journal } from './journal.ts'

const STORE_ATTEMPTS = 5
const STORE_RETRY_MS = 250

/**
 * A store as one execution of a run sees it. The session reads as it did when the run began, and what an earlier
 * worker appended is not appended again. The same comparison makes it safe to retry a write that may have landed.
 */
export function replayedSessions(store: History & Locker, journal: Journal, owner: string): History & Locker {
  const appended: SessionEntry[] = []
  /** Stored since the run began, and not yet reached by this execution. */
  let ahead: SessionEntry[] = []
  let lengthAtStart = journal.recall<number>('session')
  let release: () => Promise<void> = async () => {}

  async function lock(session: string, signal?: AbortSignal): Promise<void> {
    await release().catch(noop)
    await journal.confirm()
    release = await store.lock(session, { signal, owner })
  }

  async function read(session: string): Promise<SessionEntry[]> {
    const stored = (await loadSession(store, session)).entries.slice()
    if (lengthAtStart === undefined) await journal.record('session', (lengthAtStart = stored.length))
    ahead = stored.slice(lengthAtStart)
    withoutStored(appended)
    return [...stored.slice(0, lengthAtStart), ...appended]
  }

  function withoutStored(entries: readonly SessionEntry[]): SessionEntry[] {
    return entries.filter((entry) => {
      const at = ahead.length === 0 ? -1 : ahead.findIndex((each) => isSame(each, entry))
      if (at >= 0) ahead.splice(at, 1)
      return at < 0
    })
  }

  /** An outage may have cost the lock, and hidden whether the last write landed. */
  async function persist<T>(work: (isRetry: boolean) => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await work(attempt > 1)
      } catch (thrown) {
        if (attempt === STORE_ATTEMPTS || thrown instanceof SessionChanged || journal.lost.aborted) throw thrown
        await sleep(STORE_RETRY_MS, signal)
        await journal.confirm()
      }
    }
  }

  async function append(session: string, entries: readonly SessionEntry[], isRetry: boolean): Promise<void> {
    if (isRetry) await lock(session).then(() => read(session))
    const fresh = withoutStored(entries)
    // Only results of parallel calls can be stored ahead of something new.
    if (fresh.some(isMessage) && ahead.filter(isMessage).some(({ message }) => message.role !== 'tool')) {
      throw new SessionChanged('It holds messages that this run did not give when it was taken over')
    }
    if (fresh.length > 0) await journal.confirm().then(() => store.append(session, fresh))
    appended.push(...entries)
  }

  return {
    async lock(session, { signal } = {}) {
      await persist(() => lock(session, signal), signal)
      return () => release()
    },
    read: (session) => persist(() => read(session)),
    append: (session, entries) =>
      persist((isRetry) => append(session, entries, isRetry)).catch((thrown: unknown) => {
        if (!journal.lost.aborted) throw thrown // Otherwise nothing is missing: the next worker saves the run.
      }),
  }
}

class SessionChanged extends Error {}

function isMessage(entry: SessionEntry): entry is Extract<SessionEntry, { type: 'message' }> {
  return entry.type === 'message'
}

/** A store may reorder keys, and drops what JSON drops. Each execution gives a message an id and a time of its own. */
function isSame(stored: SessionEntry, entry: SessionEntry): boolean {
  const plain = (each: SessionEntry): unknown =>
    JSON.parse(JSON.stringify({ ...each, id: undefined, createdAt: undefined }))
  return isDeepStrictEqual(plain(stored), plain(entry))
}
