/**
 * DBOS queues each leg of a run as a workflow, gives it to one worker at a time, and keeps its journal.
 * A leg lasts until the run ends or waits, so a run that waits is no workflow and takes no slot.
 */
import type { DBOSClient, DLogger } from '@dbos-inc/dbos-sdk'
import type { ClientBase, Pool } from 'pg'
import { describeError } from '../frames/errors.ts'
import { migrateTables, missingSteps, withSchemaLock } from '../postgres/migrations.ts'
import { noop } from '../streams/signals.ts'
import { sdk } from './peers.ts'
import { RUN_TABLES, type Leg } from './run-tables.ts'
import type { Warn } from './warnings.ts'

export const APPLICATION = 'it-harness'
export const SCHEMA = 'it_harness_dbos'
export const QUEUE = 'runs'
export const WORKFLOW = 'leg'
/** DBOS gives a workflow only to workers of its version. This one names the journal's format, so it outlasts deploys. */
export const JOURNAL_VERSION = 'journal-1'

export interface Engine {
  pool: Pool
  dbos: DBOSClient
}

export function workflowId({ id, leg }: Leg): string {
  return `${id}/${leg}`
}

/** Creates the tables if need be. Ours come last, so when they exist those of DBOS are complete. */
export async function openEngine(databaseUrl: string, pool: Pool, warn: Warn): Promise<Engine> {
  if ((await missingSteps(pool, RUN_TABLES)).length > 0) {
    await withSchemaLock(pool, () => sdk.DBOS.migrate(databaseUrl, { schemaName: SCHEMA }))
    await migrateTables(pool, RUN_TABLES)
  }
  const dbos = await sdk.DBOSClient.create({ ...dbosOptions(databaseUrl, pool, warn), applicationName: APPLICATION })
  return { pool, dbos }
}

export function dbosOptions(
  databaseUrl: string,
  pool: Pool,
  warn: Warn,
): { systemDatabaseUrl: string; systemDatabasePool: Pool; systemDatabaseSchemaName: string; logger: DLogger } {
  const report = (entry: unknown): void => warn(describeError(entry))
  return {
    systemDatabaseUrl: databaseUrl,
    systemDatabasePool: pool,
    systemDatabaseSchemaName: SCHEMA,
    logger: { debug: noop, info: noop, warn: report, error: report },
  }
}

/**
 * Queues the next run of a lane, unless one is under way. The runs of a session share a lane: if they waited
 * for its lock instead, they would fill slots, and get ahead of a run whose worker died. Safe to repeat.
 */
export async function advanceLane({ dbos }: Engine, db: ClientBase, lane: string): Promise<void> {
  await lockLane(db, lane)
  const { rows } = await db.query<Leg>(
    `UPDATE it_harness.runs SET state = 'running'
     WHERE id = (SELECT id FROM it_harness.runs WHERE lane = $1 AND state = 'queued' ORDER BY queued_at LIMIT 1)
       AND NOT EXISTS (SELECT FROM it_harness.runs WHERE lane = $1 AND state = 'running')
     RETURNING id, leg`,
    [lane],
  )
  for (const leg of rows) {
    const target = { queueName: QUEUE, workflowName: WORKFLOW, appVersion: JOURNAL_VERSION }
    await dbos.enqueueInTransaction(db, { ...target, workflowID: workflowId(leg) }, leg)
  }
}

/** Holds until the transaction ends. */
export async function lockLane(db: ClientBase, lane: string): Promise<void> {
  await db.query('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', [`it_harness.lane ${lane}`])
}
