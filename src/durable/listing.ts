/** Finding runs, and removing old ones. */
import { isCount } from '../core/checks.ts'
import type { Database } from '../postgres/transaction.ts'
import type { RunInfo, RunListOptions, RunState } from './client-types.ts'
import { laneOf, removeRuns } from './commands.ts'
import type { Engine } from './engine.ts'
import type { RunRow } from './run-tables.ts'

const STATES: unknown[] = ['queued', 'running', 'waiting', 'ended'] satisfies RunState[]
const PRUNED_AT_ONCE = 100

const LIST = `
  SELECT id, agent, state, ms FROM (
    SELECT id, agent, lane, floor(extract(epoch FROM queued_at) * 1000) AS ms,
      CASE WHEN state = 'running' AND claim = 0 THEN 'queued' ELSE state END AS state
    FROM it_harness.runs
  ) AS runs
  WHERE starts_with(id, $1) AND state = ANY($2) AND ($3::text IS NULL OR agent = $3) AND ($4::text IS NULL OR lane = $4)
    AND ($5::numeric IS NULL OR (ms, id) < ($5, $6))
  ORDER BY ms DESC, id DESC LIMIT $7`

export async function listRuns(db: Database, options: RunListOptions): Promise<RunInfo[]> {
  const { prefix = '', agent, session, state = STATES, limit = 100, after } = options
  const states = [state].flat()
  if (!states.every((each) => STATES.includes(each)))
    throw new TypeError(`list: a state is one of ${STATES.join(', ')}`)
  if (!isCount(limit)) throw new TypeError(`list: limit must be a whole number, not ${JSON.stringify(limit)}`)
  if (after !== undefined && (typeof after?.id !== 'string' || !Number.isFinite(after.updatedAt))) {
    throw new TypeError('list: after must be a run that list gave, with its id and updatedAt')
  }
  const lane = session === undefined ? undefined : laneOf('', session)
  const values = [
    prefix,
    states,
    JSON.stringify(agent),
    lane,
    after?.updatedAt,
    after?.id,
    limit === Infinity ? null : limit,
  ]
  const { rows } = await db.query<Omit<RunInfo, 'updatedAt'> & { ms: string }>(LIST, values)
  return rows.map(({ ms, ...row }) => ({ ...row, agent: JSON.parse(row.agent) as string, updatedAt: Number(ms) }))
}

/** Goes in batches, each of which is safe to repeat. The age is taken by the database's clock, once. */
export async function pruneRuns(engine: Engine, olderThanMs: number): Promise<number> {
  if (!Number.isFinite(olderThanMs) || olderThanMs < 0) {
    throw new RangeError(`prune: olderThanMs must be a number of milliseconds, not ${String(olderThanMs)}`)
  }
  const { pool } = engine
  const cutoff = await pool.query<{ at: string }>(`SELECT (now() - $1 * interval '1 ms')::text AS at`, [olderThanMs])
  for (let removed = 0; ;) {
    const { rows } = await pool.query<RunRow>(
      `SELECT id, leg, lane FROM it_harness.runs WHERE state = 'ended' AND queued_at < $1 LIMIT ${PRUNED_AT_ONCE}`,
      [cutoff.rows[0]!.at],
    )
    if (rows.length === 0) return removed
    removed += await removeRuns(engine, rows)
  }
}
