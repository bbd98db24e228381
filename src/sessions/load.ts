/** Sessions as `history` last saw them, so that a turn reads and folds only what is new. */
import { createConversation, replayInSlices, type Conversation } from './conversation.ts'
import { inSlices } from '../streams/slices.ts'
import type { History, SessionEntry } from './store.ts'

/** For each store. The session that was used last is kept whatever its size. */
const MAX_SESSIONS = 1000
const MAX_CHARS = 2 ** 26

type Since = NonNullable<History['read']['since']>

/** Shared with later turns, so only to be read, and only under the session's lock. */
export interface Loaded {
  entries: SessionEntry[]
  conversation: Conversation
}

interface Kept extends Loaded {
  cursor: unknown
  chars: number
}

/** By store, since a server may build its agent anew for each request. The least recently used comes first. */
const caches = new WeakMap<Since, { sessions: Map<string, Kept>; chars: number }>()

/** A store's `read`, from its way to read what is new. */
export function readerOf(since: Since): History['read'] {
  return Object.assign(async (session: string) => (await since(session)).entries, { since })
}

/** The messages are the same objects at each turn. */
export async function loadSession(store: Pick<History, 'read'>, session: string): Promise<Loaded> {
  const { since } = store.read
  if (!since) {
    const entries = await store.read(session)
    return { entries, conversation: await replayInSlices(entries) }
  }
  const cache = caches.get(since) ?? { sessions: new Map<string, Kept>(), chars: 0 }
  caches.set(since, cache)

  function take(id: string): Kept | undefined {
    const kept = cache.sessions.get(id)
    cache.sessions.delete(id)
    cache.chars -= kept?.chars ?? 0
    return kept
  }

  // It is out of the cache while it changes, so a load that fails or overlaps another leaves nothing half done.
  const kept = await catchUp(take(session), since, session)
  take(session)
  cache.chars += kept.chars
  for (const oldest of cache.sessions.keys()) {
    if (cache.chars <= MAX_CHARS && cache.sessions.size < MAX_SESSIONS) break
    take(oldest)
  }
  cache.sessions.set(session, kept)
  return kept
}

async function catchUp(before: Kept | undefined, since: Since, session: string): Promise<Kept> {
  const { entries, isWhole, cursor } = await since(session, before?.cursor)
  const kept: Kept = before && !isWhole ? before : { entries: [], conversation: createConversation(), chars: 0, cursor }
  const changesThePast = entries.some((entry) => entry.type === 'omit')
  await inSlices(entries, (entry) => {
    if (!changesThePast) kept.conversation.add(entry, kept.entries.length)
    kept.entries.push(entry)
    kept.chars += sizeOf(entry)
  })
  return { ...kept, cursor, ...(changesThePast && { conversation: await replayInSlices(kept.entries) }) }
}

/** Roughly what a value holds in memory, in characters. */
function sizeOf(entry: SessionEntry): number {
  const values: unknown[] = [entry]
  let size = 0
  for (const value of values) {
    size += 16 + (typeof value === 'string' ? value.length : 0)
    if (typeof value === 'object' && value !== null) for (const part of Object.values(value)) values.push(part)
  }
  return size
}
