/** Where a chat's runs happen: in this process, or on durable workers. */
import { wrap } from '../../core/compose.ts'
import { mapRequest, requestFrames, type ModelRequest } from '../../core/request.ts'
import { childRun } from '../../core/scope.ts'
import { superviseRun } from '../../core/supervise.ts'
import type { Stage } from '../../core/types.ts'
import type { DurableClient, DurableRun } from '../../durable/client.ts'
import { describeError } from '../../frames/errors.ts'
import { error } from '../../frames/factories.ts'
import type { Frame } from '../../frames/types.ts'
import { CLIENT } from '../../parts/scope-keys.ts'
import { history } from '../../sessions/history.ts'
import type { History, Locker } from '../../sessions/store.ts'
import { clientError } from '../errors.ts'
import type { RunSource } from './live.ts'

export interface Runner {
  /** `signal` ends this process's part in the run. */
  start(id: string, request: ModelRequest, context: unknown, signal: AbortSignal): Promise<RunSource>
  /** A run that another process began. */
  attach?(id: string, signal: AbortSignal): Promise<RunSource & { hasEnded: boolean }>
  /** Says that the chat has gone on from a run that waited. */
  release?(id: string): Promise<unknown>
}

/** An agent with no store of its own gets the conversation from one around it. */
export function localRunner(agent: Stage & { sessions?: unknown }, store: History & Locker): Runner {
  const withoutSession = mapRequest(({ messages, params: { session: _, ...params } }) => ({ messages, params }))
  const stage = agent.sessions ? agent : wrap(agent, history(store), withoutSession)
  return {
    async start(_, request, context, signal) {
      const run = CLIENT.provide(childRun(undefined, { context, signal }), request.params.client as string | undefined)
      const frames = superviseRun((own) => stage(requestFrames(request), own), run, { catchErrors: true })
      return { frames, cancel: async (reason) => frames.cancel(reason) }
    },
  }
}

const PRUNED = clientError(410, 'not_found', 'The answer is no longer stored.')
const isMissing = (thrown: unknown): boolean => describeError(thrown).startsWith('There is no run with the id')

/** Each run of a chat is a durable run of the same id. The session holds what one leaves for the next. */
export function durableRunner(client: DurableClient, agent: string): Runner {
  async function* framesOf(run: DurableRun, signal: AbortSignal): AsyncGenerator<Frame> {
    try {
      for await (const frame of run.frames({ signal })) {
        // A slow reader finds the wait already released.
        const hasWaited = frame.type === 'EVENT' && frame.content.name === 'run.waited'
        yield hasWaited ? ({ type: 'END', content: frame.content.data } as Frame) : frame
      }
    } catch (thrown) {
      if (!isMissing(thrown)) throw thrown
      yield error(PRUNED)
    }
  }

  function sourceOf(run: DurableRun, signal: AbortSignal): RunSource {
    return { frames: framesOf(run, signal), cancel: (reason) => run.cancel(reason), isDurable: true }
  }

  const unlessMissing = (thrown: unknown): undefined => {
    if (!isMissing(thrown)) throw thrown
  }

  return {
    async start(id, { messages, params }, context, signal) {
      if (context !== undefined) {
        throw new TypeError('A context cannot reach a durable worker. Return plain data in settings.metadata instead.')
      }
      return sourceOf(await client.start(agent, messages, { id, settings: params }), signal)
    },
    async attach(id, signal) {
      const run = client.attach(id)
      const status = await run.status().catch(unlessMissing)
      return { ...sourceOf(run, signal), hasEnded: status !== 'queued' && status !== 'running' }
    },
    release: (id) => client.attach(id).cancel('The chat went on in another run').catch(unlessMissing),
  }
}
