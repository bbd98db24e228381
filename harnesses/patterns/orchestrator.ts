import {
  answer,
  callsOf,
  createFold,
  forward,
  mapRequest,
  requestFrames,
  subAgent,
  tool,
  toolResult,
  withInfo,
  wrap,
  type Message,
  type Stage,
} from 'it-harness'
import { history } from 'it-harness/sessions'
import { agent, type AgentOptions } from '../agent.ts'
import { assertStages } from './common.ts'

export interface Member {
  agent: Stage
  /** Tells the orchestrating model what this one is good for. */
  description: string
}

export interface OrchestratorOptions extends AgentOptions {
  /** Each takes a task and reports back. Several run at once when the model calls them in one step. */
  workers?: Record<string, Member>
  /** Each can be handed the whole conversation, and then answers the user itself. */
  handOffs?: Record<string, Member>
}

const HAND_OFF = 'hand_off'

/** An agent that fans work out to sub-agents, or hands the turn over to one. The next turn is its own again. */
export function orchestrator({ workers = {}, handOffs = {}, sessions, ...options }: OrchestratorOptions): Stage {
  const targets = Object.entries(handOffs)
  assertStages(
    Object.fromEntries(targets.map(([name, member]) => [`the agent of ${name}`, member?.agent])),
    'orchestrator',
  )
  const handOff = tool({
    name: HAND_OFF,
    description: [
      'Hands the conversation over to one of these:',
      ...targets.map(([name, { description }]) => `${name}: ${description}`),
    ].join('\n'),
    inputSchema: {
      type: 'object',
      properties: { to: { type: 'string', enum: Object.keys(handOffs) } },
      required: ['to'],
    },
    external: true,
  })
  const team = Object.entries(workers).map(([name, member]) => subAgent({ name, ...member }))
  const lead = agent({
    ...options,
    tools: [...(options.tools ?? []), ...team, ...(targets.length > 0 ? [handOff] : [])],
  })

  /** Who was answering, when a run resumes calls that were left pending. */
  function resuming(messages: Message[]): Stage | undefined {
    if (messages.at(-1)?.role === 'user') return undefined
    const own = new Set(lead.listTools().map(({ name }) => name))
    const last = messages
      .flatMap((each) => (each.role === 'assistant' ? callsOf(each) : []))
      .findLast(({ name }) => own.has(name))
    return last?.name === HAND_OFF ? handOffs[(last.input as { to: string }).to]?.agent : undefined
  }

  const orchestrating = answer(async function* (request, run) {
    const resumed = resuming(request.messages)
    if (resumed) return yield* resumed(requestFrames(request), run)

    const fold = createFold()
    const terminal = yield* forward(lead(requestFrames(request), run), fold.add)
    const pending = (terminal.type === 'END' && terminal.content.pending) || []
    const chosen = pending.find(({ name }) => name === HAND_OFF)
    if (!chosen) return yield terminal

    const { to } = chosen.input as { to: string }
    for (const call of pending) {
      const result = toolResult(
        call,
        call === chosen ? `You are now ${to}.` : 'The call was not run.',
        call === chosen ? {} : { isError: true },
      )
      fold.add(result)
      yield result
    }
    yield* handOffs[to]!.agent(
      requestFrames({ ...request, messages: [...request.messages, ...fold.result().messages] }),
      run,
    )
  })
  // One history goes around them all, so the agents inside are not told of the session.
  const withoutSession = mapRequest(({ messages, params }) => ({ messages, params: { ...params, session: undefined } }))
  return wrap(withInfo(orchestrating, lead.info), ...(sessions ? [history(sessions), withoutSession] : []))
}
