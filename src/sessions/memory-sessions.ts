import type { SessionEntry, SessionStore } from './store.ts'
import { createTurns, inTurn } from './turns.ts'

/** Sessions that last as long as the process. Entries are kept as JSON, so they behave as in any other store. */
export function memorySessions(): SessionStore {
  /** The least recently updated first. */
  const sessions = new Map<string, { lines: string[]; updatedAt: number }>()
  const lock = createTurns()

  return {
    lock,
    async append(session, entries) {
      if (entries.length === 0) return
      const lines = sessions.get(session)?.lines ?? []
      for (const line of entries.map((entry) => JSON.stringify(entry))) lines.push(line)
      sessions.delete(session)
      sessions.set(session, { lines, updatedAt: Date.now() })
    },
    read: async (session) => sessions.get(session)?.lines.map((line) => JSON.parse(line) as SessionEntry) ?? [],
    list: async () => [...sessions].map(([id, { updatedAt }]) => ({ id, updatedAt })).reverse(),
    delete: (session) => inTurn(lock, session, () => sessions.delete(session)),
  }
}
