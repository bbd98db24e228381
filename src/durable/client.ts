import { randomUUID } from 'node:crypto'
import { isCount } from '../core/checks.ts'
import { promptFrames, type ModelRequest } from '../core/request.ts'
import { describeError } from '../frames/errors.ts'
import { collect } from '../frames/fold.ts'
import type { Frame } from '../frames/types.ts'
import { noop, onAbort } from '../streams/signals.ts'
import type { DurableClient, DurableRun } from './client-types.ts'
import { cancelRun, deleteRun, readRun, resumeRun, startRun, steerRun, toRequest } from './commands.ts'
import { databaseError, isOutage, openPool } from './database.ts'
import { openEngine } from './engine.ts'
import { listRuns, pruneRuns } from './listing.ts'
import { loadPeers } from './peers.ts'
import { createReader } from './reader.ts'

const FROZEN_MS = 10_000
const MAX_ID_LENGTH = 256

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
