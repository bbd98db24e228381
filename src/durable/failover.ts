/**
 * DBOS leaves a dead worker's runs where they are, so workers watch each other. Each keeps one connection open
 * under its own name. The kernel closes it when the process dies, and the server when the worker falls silent.
 */
import type { Client } from 'pg'
import { transaction, type Database } from '../postgres/transaction.ts'
import { sleep } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { connectionOptions, databaseError } from './database.ts'
import { JOURNAL_VERSION, QUEUE, SCHEMA, workflowId, type Engine } from './engine.ts'
import type { Execution } from './execution.ts'
import { Superseded } from './journal.ts'
import { pg } from './peers.ts'
import type { RunRow } from './run-tables.ts'
import type { Warn } from './warnings.ts'

const TICK_MS = 200
/** How many looks in a row must find a run without a worker. A live one reconnects in less. */
const LOOKS = 3

/** The worker's own runs count too: it may have given one up, or never heard that it was given one. */
const UNATTENDED = `
  SELECT workflow_uuid AS id FROM ${SCHEMA}.workflow_status
  WHERE status = 'PENDING' AND application_version = '${JOURNAL_VERSION}' AND CASE
    WHEN executor_id = $1 THEN workflow_uuid <> ALL($2)
    ELSE executor_id NOT IN (SELECT application_name FROM pg_stat_activity WHERE application_name IS NOT NULL)
  END`

export interface FailoverOptions {
  databaseUrl: string
  workerId: string
  leaseMs: number
  executions: ReadonlySet<Execution>
  warn: Warn
}

/** Resolves, once the worker can be seen, to the function that stops watching. */
export async function startFailover(engine: Engine, options: FailoverOptions): Promise<() => Promise<void>> {
  const { databaseUrl, workerId, leaseMs, executions, warn } = options
  const stopped = new AbortController()
  let presence: Client | undefined
  let suspects = new Map<string, number>()
  /** After an outage every worker looks dead, so each gets a lease to come back in. */
  let patientUntil = 0

  async function appear(): Promise<Client> {
    const client = new pg.Client({ ...connectionOptions(databaseUrl), query_timeout: leaseMs }).on('error', noop)
    try {
      await client.connect()
      const text = `SELECT set_config('application_name', $1, false), set_config('idle_session_timeout', $2, false)`
      await client.query(text, [workerId, leaseMs])
      return client
    } catch (thrown) {
      client.end().catch(noop)
      throw thrown
    }
  }

  /** The sign of life is also how a worker hears of cancels and of runs that it has lost. */
  async function beat(): Promise<void> {
    const claimed = [...executions].filter(({ claim }) => claim !== undefined)
    try {
      presence ??= await appear()
      const text = 'SELECT id, leg, claim, cancel FROM it_harness.runs WHERE id = ANY($1)'
      const { rows } = await presence.query<RunRow>(text, [claimed.map(({ id }) => id)])
      const byId = new Map(rows.map((row) => [row.id, row]))
      for (const { id, leg, claim, giveUp, cancel } of claimed) {
        const row = byId.get(id)
        if (row?.leg !== leg || row.claim !== claim) giveUp.abort(new Superseded())
        else if (row.cancel !== null) cancel.abort(JSON.parse(row.cancel))
      }
    } catch (thrown) {
      presence?.end().catch(noop)
      presence = undefined
      patientUntil = performance.now() + leaseMs
      throw thrown
    }
  }

  async function findUnattended(db: Database): Promise<string[]> {
    const { rows } = await db.query<{ id: string }>(UNATTENDED, [workerId, [...executions].map(workflowId)])
    return rows.map(({ id }) => id)
  }

  async function sweep(): Promise<void> {
    const earlier = suspects
    suspects = new Map()
    if (!presence || performance.now() < patientUntil) return
    for (const id of await findUnattended(engine.pool)) suspects.set(id, (earlier.get(id) ?? 0) + 1)
    const isOverdue = (id: string): boolean => (suspects.get(id) ?? 0) >= LOOKS
    if (![...suspects.keys()].some(isOverdue)) return

    // Queuing a run again interrupts whoever has it by then, so one worker at a time looks again and does it.
    await transaction(engine.pool, async (db) => {
      const turn = await db.query(`SELECT WHERE pg_try_advisory_xact_lock(hashtextextended('it_harness.sweep', 0))`)
      const ids = turn.rowCount === 0 ? [] : (await findUnattended(db)).filter(isOverdue)
      if (ids.length > 0) await engine.dbos.resumeWorkflows(ids, { queueName: QUEUE })
      for (const id of ids) suspects.delete(id)
    })
  }

  async function repeat(work: () => Promise<void>): Promise<void> {
    while (!stopped.signal.aborted) {
      await work().catch((thrown: unknown) => warn(databaseError(databaseUrl, thrown).message))
      await sleep(TICK_MS, stopped.signal).catch(noop)
    }
  }

  presence = await appear()
  const beating = repeat(beat)
  void repeat(sweep) // Never waited for: DBOS retries for as long as the database is away.
  return async () => {
    stopped.abort()
    await beating
    await presence?.end()
  }
}
