import { pageOf } from './list.ts'
import { readerOf } from './load.ts'
import { parseAll } from '../streams/slices.ts'
import type { SessionChanges, SessionEntry, SessionStore } from './store.ts'
import { createTurns, inTurn } from './turns.ts'

interface Stored {
  lines: string[]
  updatedAt: number
  /** Tells a session from a deleted one of the same id. */
  serial: number
}

/** Sessions that last as long as the process. Entries are kept as JSON, so they behave as in any other store. */
export function memorySessions(): SessionStore {
  /** The least recently updated first. */
  const sessions = new Map<string, Stored>()
  const lock = createTurns()
  let created = 0

  async function since(session: string, cursor?: unknown): Promise<SessionChanges> {
    const { lines = [], serial } = sessions.get(session) ?? {}
    const seen = cursor as { serial?: number; length: number } | undefined
    const from = seen && seen.serial === serial ? seen.length : 0
    const next = { serial, length: lines.length }
    return { entries: await parseAll<SessionEntry>(lines.slice(from)), isWhole: from === 0, cursor: next }
  }

  return {
    lock,
    async append(session, entries) {
      if (entries.length === 0) return
      const { lines, serial } = sessions.get(session) ?? { lines: [] as string[], serial: created++ }
      for (const line of entries.map((entry) => JSON.stringify(entry))) lines.push(line)
      sessions.delete(session)
      sessions.set(session, { lines, serial, updatedAt: Date.now() })
    },
    read: readerOf(since),
    list: async (options) => pageOf([...sessions].map(([id, { updatedAt }]) => ({ id, updatedAt })).reverse(), options),
    delete: (session) => inTurn(lock, session, () => sessions.delete(session)),
  }
}
