/** What anyone may do to a run, from any host. Each command happens wholly or not at all. */
import { isDeepStrictEqual } from 'node:util'
import type { ClientBase } from 'pg'
import { createRequestReader, type ModelRequest } from '../core/request.ts'
import { abort, end, event, message } from '../frames/factories.ts'
import { collect } from '../frames/fold.ts'
import type { Decision } from '../frames/params.ts'
import type { Frame } from '../frames/types.ts'
import { sessionKey } from '../postgres/session-tables.ts'
import { transaction, type Database } from '../postgres/transaction.ts'
import { decisionsFor } from '../tools/approvals.ts'
import { advanceLane, lockLane, workflowId, type Engine } from './engine.ts'
import { appendFrames, noSuchRun, readFrames, type RunRow } from './run-tables.ts'

/** The inbox is one value, so each message costs as much as all before it. */
const MAX_STEERING = 1000

/** Folds frames into a request, and throws for what is not one. */
export function toRequest(frames: readonly Frame[]): ModelRequest {
  const reader = createRequestReader()
  for (const frame of [...frames, end()]) {
    const terminal = reader.add(frame)
    if (terminal?.type === 'ERROR') throw new TypeError(terminal.content.message)
    if (terminal?.type === 'ABORT') throw new TypeError('A CANCEL or an ABORT is no input. Use cancel().')
  }
  return reader.request
}

export function laneOf(id: string, session?: string): string {
  return session === undefined ? `run ${id}` : `session ${sessionKey(session)}`
}

export function startRun(engine: Engine, id: string, agent: string, request: ModelRequest): Promise<void> {
  const lane = laneOf(id, request.params.session)
  const given = { agent: JSON.stringify(agent), request: JSON.stringify(request) }
  return transaction(engine.pool, async (db) => {
    const { rowCount } = await db.query(
      'INSERT INTO it_harness.runs (id, agent, request, lane) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING',
      [id, given.agent, given.request, lane],
    )
    if (rowCount === 1) return advanceLane(engine, db, lane)
    const run = await readRun(db, id)
    if (run.agent !== given.agent || !isDeepStrictEqual(JSON.parse(run.request), JSON.parse(given.request))) {
      throw new Error(`The run ${JSON.stringify(id)} was started with another agent, input or options`)
    }
  })
}

export async function steerRun({ pool }: Engine, id: string, frames: readonly Frame[]): Promise<boolean> {
  const { rowCount } = await pool.query(
    `UPDATE it_harness.runs SET inbox = array_append(inbox, $2)
     WHERE id = $1 AND state IN ('queued', 'running') AND inbox_open AND cancel IS NULL AND cardinality(inbox) < $3`,
    [id, JSON.stringify(frames), MAX_STEERING],
  )
  if (rowCount === 1) return true
  if ((await readRun(pool, id)).inbox.length < MAX_STEERING) return false
  throw new RangeError(`A run can be steered ${MAX_STEERING} times`)
}

/** A worker that has the run stops it when it sees the mark. A run that no worker has ends here. */
export function cancelRun(engine: Engine, id: string, reason: string): Promise<boolean> {
  return changeRun(engine, id, async (db, run) => {
    if (run.state === 'ended') return false
    const first = run.cancel ?? JSON.stringify(reason)
    await db.query('UPDATE it_harness.runs SET cancel = $2 WHERE id = $1', [id, first])
    if (run.state === 'waiting' || run.claim === 0) {
      await appendFrames(db, run, run.length, [abort(JSON.parse(first) as string)], 'ended')
    }
    return true
  })
}

/** Starts the next leg of a run that waits, with the request that would resume it in one process. */
export function resumeRun(engine: Engine, id: string, input: ModelRequest, decisions: Decision[]): Promise<boolean> {
  return changeRun(engine, id, async (db, run) => {
    if (run.state !== 'waiting' || run.cancel !== null) return false
    const { messages, pending = [] } = await collect((await readFrames(db, id, 0)).frames)
    if (input.messages.length === 0 && pending.every((call) => decisionsFor(call, decisions).length === 0)) return false

    const first = JSON.parse(run.request) as ModelRequest
    const { params } = JSON.parse(run.leg_request ?? run.request) as ModelRequest
    // The first leg has rewound, and stored its message.
    const turn = params.sessionTurn && { sessionTurn: { replyId: params.sessionTurn.replyId } }
    const request: ModelRequest = {
      messages: [...(params.session === undefined ? [...first.messages, ...messages] : []), ...input.messages],
      params: { ...params, ...turn, ...input.params, pending, decisions },
    }
    // The input is echoed, so that the frames hold the whole conversation.
    const echo = [event('run.resumed', { decisions }), ...input.messages.map(message)]
    await appendFrames(db, run, run.length, echo, 'queued')
    await db.query(
      `UPDATE it_harness.runs SET leg = leg + 1, leg_request = $2, leg_start = length, claim = 0,
         inbox = '{}', inbox_open = true, queued_at = clock_timestamp()
       WHERE id = $1`,
      [id, JSON.stringify(request)],
    )
    return true
  })
}

/** What a worker owes when a leg is over. Safe to repeat. */
export async function afterLeg(engine: Engine, id: string): Promise<void> {
  const { rows } = await engine.pool.query<RunRow>('SELECT state, cancel, lane FROM it_harness.runs WHERE id = $1', [
    id,
  ])
  for (const { state, cancel, lane } of rows) {
    // The run began to wait before its worker heard of the cancel.
    if (state === 'waiting' && cancel !== null) await cancelRun(engine, id, JSON.parse(cancel) as string)
    else if (lane !== laneOf(id)) await transaction(engine.pool, (db) => advanceLane(engine, db, lane))
  }
}

export async function deleteRun(engine: Engine, id: string): Promise<void> {
  const run = await readRun(engine.pool, id)
  if (run.state !== 'ended') throw new Error(`The run ${JSON.stringify(id)} has not ended. Cancel it first.`)
  await removeRuns(engine, [run])
}

/** Removes runs that have ended, with their frames and journals, and says how many were still there. */
export async function removeRuns(engine: Engine, runs: Pick<RunRow, 'id' | 'leg' | 'lane'>[]): Promise<number> {
  const { pool, dbos } = engine
  // A run's worker may have died before it let the next run of its session go.
  const shared = new Set(runs.filter(({ id, lane }) => lane !== laneOf(id)).map(({ lane }) => lane))
  for (const lane of shared) await transaction(pool, (db) => advanceLane(engine, db, lane))
  const legs = runs.flatMap(({ id, leg }) => Array.from({ length: leg }, (_, index) => ({ id, leg: index + 1 })))
  await dbos.deleteWorkflows(legs.map(workflowId))
  const text = `DELETE FROM it_harness.runs WHERE id = ANY($1) AND state = 'ended'`
  return (await pool.query(text, [runs.map(({ id }) => id)])).rowCount ?? 0
}

export async function readRun(db: Database, id: string): Promise<RunRow> {
  const { rows } = await db.query<RunRow>('SELECT * FROM it_harness.runs WHERE id = $1', [id])
  return rows[0] ?? noSuchRun(id)
}

/** Locks the run's lane and then the run, always in that order. */
function changeRun(
  engine: Engine,
  id: string,
  change: (db: ClientBase, run: RunRow) => Promise<boolean>,
): Promise<boolean> {
  return transaction(engine.pool, async (db) => {
    const { lane } = await readRun(db, id)
    await lockLane(db, lane)
    const { rows } = await db.query<RunRow>('SELECT * FROM it_harness.runs WHERE id = $1 FOR UPDATE', [id])
    const isChanged = await change(db, rows[0] ?? noSuchRun(id))
    if (isChanged) await advanceLane(engine, db, lane)
    return isChanged
  })
}
