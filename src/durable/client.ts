import { randomUUID } from 'node:crypto'
import { isCount } from '../core/checks.ts'
import { promptFrames, type ModelRequest, type Prompt } from '../core/request.ts'
import { describeError } from '../frames/errors.ts'
import { collect, type Result } from '../frames/fold.ts'
import type { Decision, Params } from '../frames/params.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { noop, onAbort } from '../streams/signals.ts'
import { cancelRun, deleteRun, readRun, resumeRun, startRun, steerRun, toRequest } from './commands.ts'
import { databaseError, isOutage, openPool } from './database.ts'
import { openEngine } from './engine.ts'
import { listRuns, pruneRuns, type RunInfo, type RunListOptions } from './listing.ts'
import { loadPeers } from './peers.ts'
import { createReader } from './reader.ts'
import type { RunState } from './run-tables.ts'

const FROZEN_MS = 10_000
const MAX_ID_LENGTH = 256

export interface DurableRunOptions extends Pick<Params, 'session' | 'sessionTurn' | 'systemSuffix' | 'metadata'> {
  /** Starting again with the same id and request gives the same run. A new UUID by default. */
  id?: string
  settings?: Params
}

/** A run that lives in the database. It goes on whether or not anyone reads it. */
export interface DurableRun {
  readonly id: string
  /** From the frame at offset `from` until the run ends or waits. Leaving, or firing the signal, only detaches. */
  frames(options?: { from?: number; signal?: AbortSignal }): Frames
  /** All of the frames, folded. If the run waits, `pending` says for what. */
  result(options?: { signal?: AbortSignal }): Promise<Result>
  status(): Promise<RunState>
  /** The messages and settings that it was started with. */
  request(): Promise<ModelRequest>
  /** Adds words, a message or a PARAM before the next model call. False means that the run is ending or waiting. */
  steer(input: Prompt): Promise<boolean>
  /** Gives a waiting run decisions, or input such as tool results. False means that it was not waiting for them. */
  resume(answer: { decisions?: Decision[]; input?: Prompt }): Promise<boolean>
  /** Stops the run and keeps what was done. False means that it had ended. */
  cancel(reason?: string): Promise<boolean>
  /** Removes a run that has ended, with its frames and its journal. */
  delete(): Promise<void>
}

export interface DurableClient {
  /** Resolves when the run is stored. No worker need be up. */
  start(agent: string, input: Prompt, options?: DurableRunOptions): Promise<DurableRun>
  attach(id: string): DurableRun
  /** A page of runs, the most recently updated first. */
  list(options?: RunListOptions): Promise<RunInfo[]>
  /** Deletes the runs that ended longer ago than this, and says how many. Sessions stay. */
  prune(options: { olderThanMs: number }): Promise<number>
  /** Detaches all readers and closes the connections. */
  close(): Promise<void>
}

/**
 * Starts and follows durable runs from any host. It needs no agent definitions.
 *
 * @example
 * const client = await connectClient({ databaseUrl })
 * const run = await client.start('support', 'Where is my order?')
 * const { text } = await run.result()
 */
export async function connectClient({ databaseUrl }: { databaseUrl: string }): Promise<DurableClient> {
  await loadPeers()
  const pool = openPool(databaseUrl, FROZEN_MS)
  const engine = await openEngine(databaseUrl, pool, noop).catch(async (thrown: unknown) => {
    await pool.end()
    throw databaseError(databaseUrl, thrown)
  })
  const read = createReader(pool)
  const closing = new AbortController()
  let closed: Promise<void> | undefined

  function explain(thrown: unknown): never {
    closing.signal.throwIfAborted()
    throw isOutage(thrown) ? databaseError(databaseUrl, thrown) : thrown
  }

  async function* follow(id: string, from: number, signal: AbortSignal | undefined): AsyncGenerator<Frame> {
    if (!isCount(from) || from === Infinity) throw new RangeError(`from must be a whole number, not ${from}`)
    const detach = new AbortController()
    const listeners = [signal, closing.signal].map((each) => onAbort(each, () => detach.abort(each?.reason)))
    try {
      yield* read(id, from, detach.signal)
    } catch (thrown) {
      signal?.throwIfAborted()
      explain(thrown)
    } finally {
      for (const stopListening of listeners) stopListening()
    }
  }

  function attach(id: string): DurableRun {
    if (typeof id !== 'string' || id === '' || id.length > MAX_ID_LENGTH || /[\0\p{Surrogate}]/u.test(id)) {
      throw new TypeError(`A run's id must be well-formed text of 1 to ${MAX_ID_LENGTH} characters, without NUL`)
    }
    return {
      id,
      frames: ({ from = 0, signal } = {}) => follow(id, from, signal),
      result: ({ signal } = {}) => collect(follow(id, 0, signal)),
      async status() {
        const { state, claim } = await readRun(pool, id).catch(explain)
        return state === 'running' && claim === 0 ? 'queued' : state
      },
      request: async () => JSON.parse((await readRun(pool, id).catch(explain)).request) as ModelRequest,
      async steer(input) {
        const frames = promptFrames(input)
        toRequest(frames)
        return steerRun(engine, id, frames).catch(explain)
      },
      resume: async ({ decisions = [], input = [] }) =>
        resumeRun(engine, id, toRequest(promptFrames(input)), decisions).catch(explain),
      cancel: (reason = 'The run was cancelled') => cancelRun(engine, id, describeError(reason)).catch(explain),
      delete: () => deleteRun(engine, id).catch(explain),
    }
  }

  return {
    attach,
    async start(agent, input, { id = randomUUID(), settings, session, sessionTurn, systemSuffix, metadata } = {}) {
      if (typeof agent !== 'string') throw new TypeError("start takes the name of one of the workers' agents")
      const run = attach(id)
      const given = Object.entries({ session, sessionTurn, systemSuffix, metadata }).filter(
        ([, value]) => value !== undefined,
      )
      const { messages, params } = toRequest(promptFrames(input))
      const request = { messages, params: { ...settings, ...Object.fromEntries(given), ...params } }
      await startRun(engine, id, agent, request).catch(explain)
      return run
    },
    list: (options = {}) => listRuns(pool, options).catch(explain),
    prune: (options) => pruneRuns(engine, options?.olderThanMs).catch(explain),
    close() {
      closing.abort(new Error('The client is closed'))
      return (closed ??= pool.end())
    },
  }
}
