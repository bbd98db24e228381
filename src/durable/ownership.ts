/** One worker's hold on one leg of a run. Every write checks the claim, so a worker that lost it changes nothing. */
import type { Pool } from 'pg'
import type { Inbox } from '../core/types.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { throughOutage } from './database.ts'
import { Superseded, type Journal } from './journal.ts'
import { appendFrames, readFrames, type Claim, type RunRow } from './run-tables.ts'
import type { RunState } from './client-types.ts'
import type { Steps } from './steps.ts'

const IS_OURS = 'id = $1 AND leg = $2 AND claim = $3'

export interface Ownership {
  /** The run when it was claimed. */
  row: RunRow
  journal: Journal
  inbox: Inbox
  /** The frames that earlier workers wrote in this leg. */
  published(): Promise<Frame[]>
  /** One call at a time. A terminal ends the leg. */
  publish(frames: Frame[]): Promise<void>
}

/**
 * Claims a leg, unless it is over. Any failure from then on fires `giveUp`, and nothing is recorded after that:
 * what the stopped agent still says is no part of the run.
 */
export async function takeOwnership(
  { pool, leaseMs }: { pool: Pool; leaseMs: number },
  claim: Claim,
  steps: Steps,
  giveUp: AbortController,
): Promise<Ownership | undefined> {
  const { signal } = giveUp

  async function orGiveUp<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work()
    } catch (thrown) {
      giveUp.abort(thrown)
      throw thrown
    }
  }

  async function query<Row extends object>(text: string, ...more: unknown[]): Promise<Row | undefined> {
    const values = [claim.id, claim.leg, claim.claim, ...more]
    return (await throughOutage(() => pool.query<Row>(text, values), signal)).rows[0]
  }

  function queryOurs<Row extends object>(text: string, ...more: unknown[]): Promise<Row> {
    signal.throwIfAborted()
    return orGiveUp(async () => (await query<Row>(text, ...more)) ?? Promise.reject(new Superseded()))
  }

  const row = await query<RunRow>(
    `UPDATE it_harness.runs SET claim = GREATEST(claim, $3) WHERE id = $1 AND leg = $2 AND state = 'running' RETURNING *`,
  )
  if (!row) return undefined
  if (row.claim !== claim.claim) throw new Superseded()

  const journal: Journal = {
    lost: signal,
    recall: steps.recall,
    async record(name, value) {
      signal.throwIfAborted()
      await orGiveUp(() => steps.record(name, value))
    },
    async confirm() {
      let askedAt: number
      do {
        askedAt = performance.now()
        await queryOurs(`SELECT FROM it_harness.runs WHERE ${IS_OURS}`)
      } while (performance.now() - askedAt > leaseMs / 2) // A slow answer may predate a freeze, and a takeover.
      signal.throwIfAborted()
    },
  }

  let takes = 0
  let taken = 0
  let isClosed = false

  /** Closing and looking are one statement, so a sender is either heard or told no. */
  async function readInbox(last: boolean): Promise<string[]> {
    const unread = 'inbox[$4 + 1:] AS unread'
    const text = last
      ? `UPDATE it_harness.runs SET inbox_open = cardinality(inbox) > $4 WHERE ${IS_OURS} RETURNING ${unread}`
      : `SELECT ${unread} FROM it_harness.runs WHERE ${IS_OURS}`
    return (await queryOurs<{ unread: string[] }>(text, taken)).unread
  }

  async function take(last: boolean): Promise<Frame[]> {
    if (isClosed) return []
    const name = `steering ${++takes}`
    const recorded = journal.recall<string[]>(name)
    const items = recorded ?? (await readInbox(last))
    isClosed = last && items.length === 0
    if (!recorded && !isClosed) await journal.record(name, items)
    taken += items.length
    return items.flatMap((item) => JSON.parse(item) as Frame[])
  }

  const start = row.leg_start
  let offset = row.length

  async function published(): Promise<Frame[]> {
    return offset === start ? [] : (await throughOutage(() => readFrames(pool, claim.id, start), signal)).frames
  }

  async function publish(frames: Frame[]): Promise<void> {
    const append = (): Promise<boolean> => appendFrames(pool, claim, offset, frames, stateAfter(frames.at(-1)!))
    if (!(await throughOutage(append, signal))) throw new Superseded()
    offset += frames.length
  }

  return { row, journal, inbox: { take }, published, publish }
}

function stateAfter(frame: Frame): RunState {
  if (frame.type === 'END' && frame.content?.pending?.length) return 'waiting'
  return isTerminal(frame) ? 'ended' : 'running'
}
