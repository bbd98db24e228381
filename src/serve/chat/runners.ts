/** Where a chat's runs happen: in this process, or on durable workers. */
import { wrap } from '../../core/compose.ts'
import { mapRequest, requestFrames, type ModelRequest } from '../../core/request.ts'
import { childRun } from '../../core/scope.ts'
import { superviseRun } from '../../core/supervise.ts'
import type { Stage } from '../../core/types.ts'
import type { DurableClient, DurableRun } from '../../durable/client-types.ts'
import { describeError } from '../../frames/errors.ts'
import { error } from '../../frames/factories.ts'
import type { UserMessage } from '../../frames/messages.ts'
import type { Frame } from '../../frames/types.ts'
import { CLIENT } from '../../parts/scope-keys.ts'
import { history } from '../../sessions/history.ts'
import type { History, Locker } from '../../sessions/store.ts'
import type { Clock } from '../../streams/clock.ts'
import { clientError } from '../errors.ts'
import { createMemory } from '../memory.ts'
import type { RunSource } from './live.ts'

export interface Runner {
  /** `signal` ends this process's part in the run. */
  start(id: string, request: ModelRequest, context: unknown, signal: AbortSignal): Promise<RunSource>
  /** The user's message that a run was started with, for as long as it is held. */
  question(id: string): Promise<UserMessage | undefined>
  /** A run that another process began. */
  attach?(id: string, signal: AbortSignal): Promise<RunSource & { hasEnded: boolean }>
  /** Says that the chat has gone on from a run that waited. */
  release?(id: string): Promise<unknown>
}

type LocalAgent = Stage & { sessions?: unknown; within?(host: { store: History & Locker }): Stage }

/** An agent takes the store inside its guards. Any other stage gets the conversation from a store around it. */
function withStore(agent: LocalAgent, store: History & Locker): Stage {
  const withoutSession = mapRequest(({ messages, params: { session: _, ...params } }) => ({ messages, params }))
  return agent.sessions ? agent : (agent.within?.({ store }) ?? wrap(agent, history(store), withoutSession))
}

const questionIn = ({ messages }: ModelRequest): UserMessage | undefined =>
  messages.find((message) => message.role === 'user')

export function localRunner(agent: LocalAgent, store: History & Locker, clock: Clock): Runner {
  const stage = withStore(agent, store)
  const questions = createMemory(clock)
  return {
    question: async (id) => (JSON.parse(questions.get(id) ?? 'null') as UserMessage | null) ?? undefined,
    async start(id, request, context, signal) {
      if (questionIn(request)) questions.set(id, JSON.stringify(questionIn(request)))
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
        throw new TypeError('A context cannot be sent to a durable worker. Give the worker a `context` function.')
      }
      return sourceOf(await client.start(agent, messages, { id, settings: params }), signal)
    },
    question: (id) => client.attach(id).request().then(questionIn, unlessMissing),
    async attach(id, signal) {
      const run = client.attach(id)
      const status = await run.status().catch(unlessMissing)
      return { ...sourceOf(run, signal), hasEnded: status !== 'queued' && status !== 'running' }
    },
    release: (id) => client.attach(id).cancel('The chat went on in another run').catch(unlessMissing),
  }
}
