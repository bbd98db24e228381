import { AsyncResource } from 'node:async_hooks'
import { randomUUID } from 'node:crypto'
import { assertFunction } from '../core/checks.ts'
import { describeError } from '../frames/errors.ts'
import type { Params } from '../frames/params.ts'
import { withSchemaLock } from '../postgres/migrations.ts'
import { sleep } from '../streams/clock.ts'
import { afterLeg } from './commands.ts'
import { databaseError, openPool, throughOutage } from './database.ts'
import { APPLICATION, dbosOptions, JOURNAL_VERSION, openEngine, QUEUE, WORKFLOW, type Engine } from './engine.ts'
import { execute, type DurableAgent, type Execution, type WorkerContext } from './execution.ts'
import { startFailover } from './failover.ts'
import { loadPeers, sdk } from './peers.ts'
import type { Leg } from './run-tables.ts'
import { openSteps } from './steps.ts'
import { createWarner, printWarning, type Warn } from './warnings.ts'

const POLL_MS = 50
const MAX_SETTING = 2 ** 31 - 1

export interface WorkerOptions<Context = any> {
  databaseUrl: string
  /** By the names that clients start them with. Every worker on a database needs all of them. */
  agents: Record<string, DurableAgent<Context>>
  /** Makes a run's `context` from the settings that it was started with, each time a worker takes the run. */
  context?(params: Params): NoInfer<Context> | Promise<NoInfer<Context>>
  /** How many runs a worker has at once: 50 by default. The worker that started last sets it for all. */
  concurrency?: number
  /** How long a worker may be silent before its runs are taken over: 10 seconds by default. */
  leaseMs?: number
  /** How long `stop()` waits for the turns under way: 20 seconds by default. */
  drainMs?: number
  /** Hears of outages and lost runs. By default they go to stderr. */
  onWarning?(message: string): void
}

export interface Worker {
  /** Its `application_name` in `pg_stat_activity`. */
  readonly id: string
  /** Takes no more runs, lets each finish its turn, and leaves the rest to other workers. */
  stop(): Promise<void>
}

let hasWorker = false

/**
 * Runs agents for clients on any host, until it is stopped. DBOS allows one worker in a process.
 *
 * @example
 * const worker = await startWorker({ databaseUrl, agents: { support: agent({ model }) } })
 * process.once('SIGTERM', () => void worker.stop())
 */
export async function startWorker<Context = any>(options: WorkerOptions<Context>): Promise<Worker> {
  const { databaseUrl, concurrency = 50, leaseMs = 10_000, drainMs = 20_000, onWarning = printWarning } = options
  const agents = indexAgents(options.agents)
  assertSetting('concurrency', concurrency, 1)
  assertSetting('leaseMs', leaseMs, 1000)
  assertSetting('drainMs', drainMs, 0)
  assertFunction(onWarning, "The worker's onWarning")
  if (options.context !== undefined) assertFunction(options.context, "The worker's context")
  await loadPeers()
  if (hasWorker || sdk.DBOS.isInitialized())
    throw new Error('This process already runs a worker, or DBOS for another use')

  const id = `it-harness-${randomUUID()}`
  const pool = openPool(databaseUrl, leaseMs)
  const executions = new Set<Execution>()
  const stopping = new AbortController()
  const warn = createWarner(onWarning, stopping.signal)
  let stopFailover: (() => Promise<void>) | undefined

  async function stop(): Promise<void> {
    stopping.abort(new Error('The worker is stopping'))
    // This ends the dequeuing at once. It then waits for runs that were handed over too, until the pool is closed.
    const shutdown = sdk.DBOS.shutdown({ workflowCompletionTimeoutMS: drainMs, deregister: true })
    const giveUpAt = performance.now() + drainMs
    while (executions.size > 0 && performance.now() < giveUpAt) await sleep(POLL_MS)
    for (const { giveUp } of executions) giveUp.abort(stopping.signal.reason)
    await stopFailover?.()
    await Promise.all([pool.end(), shutdown])
    hasWorker = false
  }

  hasWorker = true
  try {
    const engine = await openEngine(databaseUrl, pool, warn)
    stopFailover = await startFailover(engine, { databaseUrl, workerId: id, leaseMs, executions, warn })
    registerWorkflow(
      engine,
      { pool, leaseMs, agents, context: options.context, stopping: stopping.signal },
      executions,
      warn,
    )
    const queue = { workerConcurrency: concurrency, minPollingIntervalMs: POLL_MS }
    await engine.dbos.registerQueue(QUEUE, { ...queue, onConflict: 'always_update' })
    sdk.DBOS.setConfig({
      ...dbosOptions(databaseUrl, pool, warn),
      name: APPLICATION,
      applicationVersion: JOURNAL_VERSION,
      executorID: id,
      useListenNotify: false,
    })
    await withSchemaLock(pool, () => sdk.DBOS.launch()) // A newer DBOS migrates its tables here.
  } catch (thrown) {
    await stop()
    throw databaseError(databaseUrl, thrown)
  }

  let stopped: Promise<void> | undefined
  return { id, stop: () => (stopped ??= stop()) }
}

function registerWorkflow(engine: Engine, worker: WorkerContext, executions: Set<Execution>, warn: Warn): void {
  // Inside the workflow's context, a tool that used DBOS would add steps of its own to the journal.
  const executeOutside = AsyncResource.bind(execute)

  async function runLeg(leg: Leg): Promise<void> {
    const execution: Execution = { ...leg, cancel: new AbortController(), giveUp: new AbortController() }
    executions.add(execution)
    try {
      await executeOutside(worker, execution, await openSteps(engine.dbos))
      await throughOutage(() => afterLeg(engine, leg.id), worker.stopping)
    } catch (thrown) {
      execution.giveUp.abort(thrown)
      warn(`Left the run ${JSON.stringify(leg.id)}. ${describeError(thrown)}`)
      // After any other error DBOS would end the workflow. After this one it frees the slot and leaves it pending.
      throw new sdk.DBOSWorkflowConflictError(sdk.DBOS.workflowID!)
    } finally {
      executions.delete(execution)
    }
  }
  sdk.DBOS.registerWorkflow(runLeg, { name: WORKFLOW })
}

function indexAgents(agents: WorkerOptions['agents']): Map<string, DurableAgent> {
  const entries = Object.entries(agents ?? {})
  if (entries.length === 0) throw new TypeError('A worker needs agents, such as { support: agent({ model }) }')
  for (const [name, agent] of entries) {
    if (typeof agent?.within !== 'function') throw new TypeError(`The worker's agent ${name} must be made with agent()`)
  }
  return new Map(entries)
}

function assertSetting(name: string, value: number, least: number): void {
  if (Number.isInteger(value) && value >= least && value <= MAX_SETTING) return
  throw new RangeError(`The worker's ${name} must be a whole number from ${least} to ${MAX_SETTING}, not ${value}`)
}
