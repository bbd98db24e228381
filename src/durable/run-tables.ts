/**
 * A run's state and its frames. Frames are not in a DBOS stream, because a write to one that is retried
 * can land twice, and a reader pays a query for each value and cannot seek to a frame.
 */
import type { Frame } from '../frames/types.ts'
import type { Tables } from '../postgres/migrations.ts'
import type { Database } from '../postgres/transaction.ts'
import type { RunState } from './client-types.ts'

export const RUN_TABLES: Tables = {
  name: 'runs',
  steps: [
    `CREATE TABLE it_harness.runs (
       id text PRIMARY KEY,
       agent text NOT NULL,
       request text NOT NULL,
       lane text NOT NULL,
       state text NOT NULL DEFAULT 'queued',
       queued_at timestamptz NOT NULL DEFAULT clock_timestamp(),
       leg integer NOT NULL DEFAULT 1,
       leg_request text,
       leg_start integer NOT NULL DEFAULT 0,
       claim integer NOT NULL DEFAULT 0,
       length integer NOT NULL DEFAULT 0,
       inbox text[] NOT NULL DEFAULT '{}',
       inbox_open boolean NOT NULL DEFAULT true,
       cancel text
     );
     CREATE INDEX ON it_harness.runs (lane, state, queued_at) WHERE state IN ('queued', 'running');
     CREATE TABLE it_harness.run_frames (
       id text REFERENCES it_harness.runs ON DELETE CASCADE,
       next_offset integer,
       frames text NOT NULL,
       PRIMARY KEY (id, next_offset)
     )`,
  ],
}

/** A run from its start, or from where it resumed, up to its next terminal. */
export interface Leg {
  id: string
  leg: number
}

/** The right to write a leg's frames. Each worker that takes the leg has a higher claim; 0 is nobody's. */
export interface Claim extends Leg {
  claim: number
}

/** `agent`, the requests, the inbox's items and `cancel` (the reason) are JSON. */
export interface RunRow extends Claim {
  agent: string
  request: string
  lane: string
  state: RunState
  leg_request: string | null
  leg_start: number
  length: number
  inbox: string[]
  cancel: string | null
}

/** Adds frames at `offset` and sets the state, or says that the claim is lost. Safe to repeat. */
export async function appendFrames(
  db: Database,
  { id, leg, claim }: Claim,
  offset: number,
  frames: readonly Frame[],
  state: RunState,
): Promise<boolean> {
  const { rowCount } = await db.query(
    `WITH run AS (
       UPDATE it_harness.runs SET length = $5, state = $6,
         queued_at = CASE WHEN $6 IN ('waiting', 'ended') THEN clock_timestamp() ELSE queued_at END
       WHERE id = $1 AND leg = $2 AND claim = $3 AND length IN ($4, $5)
       RETURNING id
     ), batch AS (
       INSERT INTO it_harness.run_frames SELECT id, $5, $7 FROM run ON CONFLICT DO NOTHING
     )
     SELECT FROM run`,
    [id, leg, claim, offset, offset + frames.length, state, JSON.stringify(frames)],
  )
  return rowCount === 1
}

export interface Page extends Pick<RunRow, 'state' | 'length'> {
  frames: Frame[]
}

/** The frames from `offset` on, of at most `maxBatches` writes, and the state of the run at that moment. */
export async function readFrames(db: Database, id: string, offset: number, maxBatches?: number): Promise<Page> {
  const { rows } = await db.query<Omit<Page, 'frames'> & { next_offset: number; frames: string | null }>(
    `SELECT state, length, next_offset, frames FROM it_harness.runs LEFT JOIN (
       SELECT next_offset, frames FROM it_harness.run_frames
       WHERE id = $1 AND next_offset > $2::bigint ORDER BY next_offset LIMIT $3
     ) AS batches ON true
     WHERE id = $1 ORDER BY next_offset`,
    [id, offset, maxBatches],
  )
  const { state, length } = rows[0] ?? noSuchRun(id)
  const frames = rows.flatMap((row) => (JSON.parse(row.frames ?? '[]') as Frame[]).slice(offset - row.next_offset))
  return { state, length, frames }
}

export function noSuchRun(id: string): never {
  throw new Error(`There is no run with the id ${JSON.stringify(id)}`)
}
