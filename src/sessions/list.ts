import { isCount } from '../core/checks.ts'
import type { ListOptions, SessionInfo, SessionStore } from './store.ts'

/**
 * A page of sessions, the most recently updated first, from any store: one whose `list` ignores its options too.
 *
 * @example
 * const page = await listSessions(sessions, { prefix: 'ada/', limit: 20 })
 * const next = await listSessions(sessions, { prefix: 'ada/', limit: 20, after: page.at(-1) })
 */
export async function listSessions(
  store: Pick<SessionStore, 'list'>,
  options: ListOptions = {},
): Promise<SessionInfo[]> {
  return pageOf(await store.list(options), options)
}

export function assertListOptions({ prefix = '', limit = 0, after }: ListOptions): void {
  if (typeof prefix !== 'string') throw new TypeError('list: prefix must be a string')
  if (!isCount(limit)) throw new TypeError(`list: limit must be a whole number, not ${JSON.stringify(limit)}`)
  if (after !== undefined && (typeof after?.id !== 'string' || !Number.isFinite(after.updatedAt))) {
    throw new TypeError('list: after must be a session that list gave, with its id and updatedAt')
  }
}

/** Where `after` has changed or gone, the page begins at its time. So a session may come twice, and none is missed. */
export function pageOf(sessions: readonly SessionInfo[], options: ListOptions = {}): SessionInfo[] {
  assertListOptions(options)
  const { prefix = '', limit, after } = options
  const start = sessions.findIndex(({ id, updatedAt }) => id === after?.id && updatedAt === after.updatedAt) + 1
  return sessions
    .slice(start)
    .filter(({ id, updatedAt }) => id.startsWith(prefix) && !(after && updatedAt > after.updatedAt))
    .slice(0, limit)
}
