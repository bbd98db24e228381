/** Reading and listing sessions. */
import { parseAll } from '../streams/slices.ts'
import type { ListOptions, SessionChanges, SessionEntry, SessionInfo } from '../sessions/store.ts'
import { sessionKey } from './session-tables.ts'

type Query = <Row extends object>(text: string, values?: unknown[]) => Promise<Row[]>

/** The last row that was read. `xmin` names the transaction that wrote it, which a session made anew cannot share. */
interface Cursor {
  position: number
  xmin: string
}

/** It begins with the cursor's own row, or with the first if that is gone. One statement sees one state. */
const READ = `
  SELECT position, xmin::text, entry FROM it_harness.session_entries
  WHERE key = $1 AND position >= coalesce(
    (SELECT position FROM it_harness.session_entries WHERE key = $1 AND position = $2 AND xmin::text = $3), 1)
  ORDER BY position`

export async function readChanges(query: Query, session: string, cursor: unknown): Promise<SessionChanges> {
  const from = cursor as Cursor | undefined
  const rows = await query<Cursor & { entry: string }>(READ, [sessionKey(session), from?.position, from?.xmin])
  const isWhole = !from || rows[0]?.position !== from.position || rows[0].xmin !== from.xmin
  const last = rows.at(-1)
  const entries = await parseAll<SessionEntry>(rows.slice(isWhole ? 0 : 1).map(({ entry }) => entry))
  return { entries, isWhole, cursor: last && { position: last.position, xmin: last.xmin } }
}

/** `left(id, 200)` is there for an index that the manual offers: an id can be too long for one. */
const LIST = `
  WITH timed AS NOT MATERIALIZED (
    SELECT *, floor(extract(epoch FROM updated_at) * 1000) AS ms FROM it_harness.sessions
  )
  SELECT id, ms FROM timed
  WHERE left(id, 200) COLLATE "C" LIKE $1 AND starts_with(id, $2)
    AND coalesce((updated_at, key) < (SELECT updated_at, key FROM timed WHERE key = $3 AND ms = $4), ms <= $4, true)
  ORDER BY updated_at DESC, key DESC LIMIT $5`

export async function listPage(query: Query, { prefix = '', limit, after }: ListOptions): Promise<SessionInfo[]> {
  const start = JSON.stringify(prefix).slice(0, -1)
  const pattern = `${Array.from(start)
    .slice(0, 200)
    .join('')
    .replace(/[\\%_]/g, '\\$&')}%`
  const values = [pattern, start, after && sessionKey(after.id), after?.updatedAt, limit === Infinity ? null : limit]
  const rows = await query<{ id: string; ms: string }>(LIST, values)
  return rows.map(({ id, ms }) => ({ id: JSON.parse(id) as string, updatedAt: Number(ms) }))
}
