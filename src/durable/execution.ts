/** One worker's attempt at one leg: the agent runs from the start, and the journal answers for finished steps. */
import type { Pool } from 'pg'
import { forward, requestFrames, type ModelRequest } from '../core/request.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Inbox, Run, ScopedRun, Stage } from '../core/types.ts'
import type { Parts } from '../parts/extension.ts'
import { abort, error } from '../frames/factories.ts'
import type { Params } from '../frames/params.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import type { History, Locker } from '../sessions/store.ts'
import { abortable } from '../streams/abortable.ts'
import type { ToolLayer } from '../parts/tool.ts'
import { batches } from './batches.ts'
import { journalLayers } from './journal.ts'
import { takeOwnership, type Ownership } from './ownership.ts'
import { replayedSessions } from './replayed-sessions.ts'
import type { Leg } from './run-tables.ts'
import type { Steps } from './steps.ts'
import { unpublished } from './unpublished.ts'

const BATCH_MS = 20
/** A run that kills its worker must not go on killing workers for ever. */
const MAX_FRUITLESS_CLAIMS = 10

/** What `agent()` gives. */
export interface DurableAgent<Context = any> {
  within(
    host: Pick<Parts, 'modelLayers' | 'toolLayers'> & { sessions(store: History & Locker): History & Locker },
  ): Stage<Context>
}

export interface Execution extends Leg {
  /** Set once the leg is claimed. */
  claim?: number
  /** Stops the run for good. */
  cancel: AbortController
  /** Stops this worker's part in it, and leaves it for the next. */
  giveUp: AbortController
}

export interface WorkerContext {
  pool: Pool
  leaseMs: number
  agents: ReadonlyMap<string, DurableAgent>
  context?(params: Params): unknown
  /** Fires when the worker is to hand its runs over. */
  stopping: AbortSignal
}

/** Resolves when the leg is over, and rejects when it is left for another worker. */
export async function execute(worker: WorkerContext, execution: Execution, steps: Steps): Promise<void> {
  const { id, leg, giveUp } = execution
  const ownership = await takeOwnership(worker, { id, leg, claim: steps.claim }, steps, giveUp)
  if (!ownership) return
  execution.claim = steps.claim
  const frames = abortable(newFrames(worker, execution, ownership, steps), giveUp.signal)
  for await (const batch of batches(frames, BATCH_MS)) await ownership.publish(batch)
  giveUp.signal.throwIfAborted()
}

async function* newFrames(
  worker: WorkerContext,
  execution: Execution,
  ownership: Ownership,
  { fruitlessClaims }: Steps,
): AsyncGenerator<Frame> {
  const { cancel } = ownership.row
  if (cancel !== null) return yield abort(JSON.parse(cancel) as string)
  if (fruitlessClaims >= MAX_FRUITLESS_CLAIMS) {
    return yield failure('crash_loop', `${fruitlessClaims} workers in a row stopped at the same step of this run`)
  }
  const published = await ownership.published()
  const reply = superviseRun(
    (run) => runAgent(worker, execution, ownership, run),
    { signal: execution.cancel.signal },
    {
      catchErrors: true,
      onFrame: assertStorable,
    },
  )
  // The terminal waits until the agent has cleaned up.
  yield yield* forward(unpublished(abortable(reply, execution.giveUp.signal), published))
}

function runAgent(worker: WorkerContext, { id, giveUp }: Execution, ownership: Ownership, run: ScopedRun): FrameInput {
  const { row, journal } = ownership
  const agent = worker.agents.get(JSON.parse(row.agent) as string)
  if (!agent) {
    const known = [...worker.agents.keys()].join(', ')
    return [failure('not_found', `The worker has no agent named ${row.agent}. Its agents are: ${known}`)]
  }

  const inbox: Inbox = {
    take(last) {
      // Between two turns nothing is in flight, so a worker that stops here interrupts nothing.
      if (!last && worker.stopping.aborted) giveUp.abort(worker.stopping.reason)
      return ownership.inbox.take(last)
    },
  }
  const { modelLayer, toolLayer } = journalLayers(journal)
  const stage = agent.within({
    modelLayers: [modelLayer],
    toolLayers: [toolLayer, withRunId(id)],
    sessions: (store) => replayedSessions(store, journal, `run ${id}`),
  })
  const request = JSON.parse(row.leg_request ?? row.request) as ModelRequest
  const begin = (own: Run): FrameInput => stage(requestFrames(request), { ...own, inbox })
  if (!worker.context) return begin(run)
  return (async function* () {
    const context = await worker.context!((JSON.parse(row.request) as ModelRequest).params)
    yield* begin({ ...run, scope: { ...run.scope, context } })
  })()
}

/** A call's id is unique within its run. With the run's id it makes a key that is unique everywhere. */
function withRunId(runId: string): ToolLayer {
  return (next) => (call, context) => {
    const { messages, params } = context.request
    return next(call, {
      ...context,
      request: { messages, params: { ...params, metadata: { ...params.metadata, runId } } },
    })
  }
}

/** A frame that cannot be stored must fail the run, or it would fail each worker in turn. */
function assertStorable(frame: Frame): void {
  if (frame.type !== 'TEXT') JSON.stringify(frame)
}

function failure(kind: string, message: string): Frame {
  return error({ message, source: 'worker', kind, retryable: false })
}
