import {
  answer,
  callsOf,
  createFold,
  forward,
  requestFrames,
  subAgent,
  tool,
  toolResult,
  type Inbox,
  type ModelRequest,
  type Params,
  type Stage,
  type Tool,
  type ToolCall,
} from 'it-harness'
import { agent, type Agent, type AgentOptions } from '../agent.ts'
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

/**
 * An agent that fans work out to sub-agents, or hands the turn over to one. The next turn is its own again.
 *
 * @example
 * const research = { agent: agent({ model }), description: 'Looks one thing up' }
 * const { text } = await orchestrator({ model, workers: { research } }).run('Compare Oslo and Bergen.')
 */
export function orchestrator(options: OrchestratorOptions): Stage & Omit<Agent, 'within'> {
  const { workers = {}, handOffs = {}, tools = [], extensions = [] } = options
  const targets = new Map(Object.entries(handOffs).map(([name, member]) => [name, member?.agent]))
  assertStages(Object.fromEntries([...targets].map(([name, each]) => [`the agent of ${name}`, each])), 'orchestrator')

  const targetOf = ({ name, input }: ToolCall): Stage | undefined =>
    name === HAND_OFF ? targets.get((input as { to: string } | null)?.to ?? '') : undefined

  /** Who was answering, when a run resumes calls that were left pending. */
  function resuming({ messages, params }: ModelRequest): Stage | undefined {
    const steps = messages.flatMap((each) => (each.role === 'assistant' ? [callsOf(each)] : []))
    const latest = steps.at(-1) ?? []
    if (messages.at(-1)?.role === 'user' || latest.some(({ name }) => name === HAND_OFF)) return undefined
    const own = new Set(lead.listTools().map(({ name }) => name))
    const isOwn = (call: ToolCall): boolean => (call.name === HAND_OFF ? Boolean(targetOf(call)) : own.has(call.name))
    const since = steps.slice(steps.findLastIndex((calls) => calls.some(isOwn)))
    // Either may call a tool of the caller's. After a finished answer, it was this one's turn again.
    const isCallers = latest.some((call) => params.tools?.some(({ name }) => name === call.name))
    return isCallers && since.some((calls) => calls.length === 0) ? undefined : since[0]?.map(targetOf).find(Boolean)
  }

  /** One history goes around them all, and the orchestrator's own settings are not another agent's. */
  function forMember({ messages, params }: ModelRequest): ModelRequest {
    const own: Params = { maxIterations: options.maxIterations, ...options.settings, session: params.session }
    return { messages, params: Object.fromEntries(Object.entries(params).filter(([key, value]) => value !== own[key])) }
  }

  const handingOff = (ownLoop: Stage): Stage =>
    answer(async function* (request, run) {
      const resumed = resuming(request)
      if (resumed) return yield* resumed(requestFrames(forMember(request)), run)

      const fold = createFold()
      // The run goes on after a hand-off, so the end of this loop must not turn steering away.
      const inbox: Inbox = { take: (last) => run?.inbox?.take(last && !fold.result().toolCalls.some(targetOf)) ?? [] }
      const terminal = yield* forward(ownLoop(requestFrames(request), run && { ...run, inbox }), fold.add)
      const pending = (terminal.type === 'END' && terminal.content.pending) || []
      const chosen = pending.find(targetOf)
      if (!chosen) return yield terminal

      for (const call of pending) {
        const result =
          call === chosen
            ? toolResult(call, `You are now ${(call.input as { to: string }).to}.`)
            : toolResult(call, 'The call was not run.', { isError: true })
        fold.add(result)
        yield result
      }
      const messages = [...request.messages, ...fold.result().messages]
      yield* targetOf(chosen)!(requestFrames(forMember({ ...request, messages })), run)
    })

  const handOff = { name: HAND_OFF, priority: -Infinity, tools: [handOffTool(handOffs)], loopLayers: [handingOff] }
  const lead = agent({
    ...options,
    tools: [...tools, ...Object.entries(workers).map(([name, member]) => subAgent({ name, ...member }))],
    extensions: targets.size > 0 ? [...extensions, handOff] : extensions,
  })
  // A host's layers would not reach the calls of an agent that was handed the turn.
  return targets.size > 0 ? Object.assign(lead, { within: undefined }) : lead
}

function handOffTool(members: Record<string, Member>): Tool {
  const lines = Object.entries(members).map(([name, { description }]) => `${name}: ${description}`)
  return tool({
    name: HAND_OFF,
    description: ['Hands the conversation over to one of these:', ...lines].join('\n'),
    inputSchema: {
      type: 'object',
      properties: { to: { type: 'string', enum: Object.keys(members) } },
      required: ['to'],
    },
    external: true,
  })
}
