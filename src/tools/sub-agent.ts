import { assertFunction, assertPositive } from '../core/checks.ts'
import { promptFrames, readRequest, type Prompt } from '../core/request.ts'
import { scopeKey } from '../core/scope.ts'
import { start } from '../core/start.ts'
import { toSubAgentEvent } from '../core/sub-agent-events.ts'
import type { Stage } from '../core/types.ts'
import { message, param } from '../frames/factories.ts'
import type { Result } from '../frames/fold.ts'
import { toJsonText } from '../frames/json-value.ts'
import type { Message } from '../frames/messages.ts'
import type { JsonSchema } from '../frames/params.ts'
import type { Frame } from '../frames/types.ts'
import { noop, raceSignal } from '../streams/signals.ts'
import { awaitingApproval } from './approvals.ts'
import type { Schema } from './schema.ts'
import type { Tool, ToolContext } from '../parts/tool.ts'
import { outcome, tool, type ToolDefinition } from './tool.ts'

export interface SubAgentOptions<Input, Context = any> extends Omit<
  ToolDefinition<Input, JsonSchema, Context>,
  'inputSchema' | 'execute' | 'external'
> {
  /** Any stage that answers a request. */
  agent: Stage<Context>
  /** `{ task: string }` by default. */
  inputSchema?: Schema<Input>
  /** The sub-agent's request. By default it is the task, or the input as JSON under a schema of your own. */
  prompt?(input: Input): Prompt
  /** How deep sub-agents may nest, from the top: 5 by default. It holds for all below this one too. */
  maxDepth?: number
}

/** Where a sub-agent's run stands. */
export interface Lineage {
  /** The ids of the calls that lead to it, outermost first. */
  path: string[]
  maxDepth?: number
}

/** In the scope of a sub-agent's run. */
export const LINEAGE = scopeKey<Lineage>('sub-agent lineage')

/** What a call that waits for an approval keeps, as its `state`. */
interface Paused {
  version: 1
  messages: Message[]
  pauses: number
}

const DEFAULT_MAX_DEPTH = 5
/** An agent counts its iterations afresh when it resumes, so this is what ends one that asks for ever. */
const MAX_PAUSES = 100

const TASK_SCHEMA = {
  type: 'object',
  properties: { task: { type: 'string', minLength: 1, description: 'The whole task. The agent sees nothing else.' } },
  required: ['task'],
}

/**
 * An agent as a tool. By default it takes `{ task }`, and has no deadline but that of the run that calls it.
 *
 * @example
 * const explore = subAgent({ name: 'explore', description: 'Looks one thing up', agent: agent({ model }) })
 * const lead = agent({ model, tools: [explore] })
 */
export function subAgent<Input = { task: string }, Context = any>(
  options: SubAgentOptions<Input, Context>,
): Tool<Input, Context> & { agent: Stage<Context> } {
  const { agent, inputSchema, prompt, maxDepth, timeoutMs = Infinity, ...definition } = options
  const { name } = definition
  assertFunction(agent, `Sub-agent ${name}: agent`)
  if (maxDepth !== undefined) assertPositive(maxDepth, `Sub-agent ${name}: maxDepth`)

  function opening(input: Input): Frame[] {
    if (prompt) return promptFrames(prompt(input))
    return promptFrames(inputSchema ? toJsonText(input)! : (input as { task: string }).task)
  }

  async function execute(input: Input, context: ToolContext<Context>): Promise<unknown> {
    const { id, signal, request } = context
    const lineage = descend(LINEAGE.get(context.run) ?? (request.params.subAgent as Lineage | undefined), id, maxDepth)
    const { messages: asked, params } = readRequest(opening(input))
    const paused = pausedState(context)
    const messages = paused?.messages ?? asked
    const { metadata, client } = request.params
    const settings = { metadata, client, ...params, ...(paused && resume(context)) }
    const given = Object.entries(settings).filter(([, value]) => value !== undefined)

    const parent = LINEAGE.provide({ ...context.run, signal }, lineage)
    const run = start(agent, [...given.map(([key, value]) => param(key, value)), ...messages.map(message)], { parent })
    for await (const frame of run) {
      // A stopped call has little time left, so its last frames, which carry usage, do not wait for the reader.
      await raceSignal(context.emit(toSubAgentEvent(frame, id, name, agent.info)), signal).catch(noop)
    }
    const result = await run
    if (awaitingApproval(result.pending).length === 0) return report(result)

    const pauses = (paused?.pauses ?? 0) + 1
    if (pauses > MAX_PAUSES) throw new Error(`The sub-agent was stopped after ${MAX_PAUSES} waits for approval.`)
    const state: Paused = { version: 1, messages: [...messages, ...result.messages], pauses }
    return outcome({ pending: { awaiting: 'approval', children: result.pending, state } })
  }

  const made = tool<JsonSchema, Input, Context>({
    ...definition,
    timeoutMs,
    inputSchema: (inputSchema ?? TASK_SCHEMA) as JsonSchema,
    execute,
  })
  return { ...made, agent }
}

function descend(parent: Lineage | undefined, id: string, own: number | undefined): Lineage {
  const path = [...(parent?.path ?? []), id]
  const limits = [own, parent?.maxDepth].filter((each) => each !== undefined)
  const limit = limits.length > 0 ? Math.min(...limits, Number.MAX_SAFE_INTEGER) : undefined
  if (path.length > (limit ?? DEFAULT_MAX_DEPTH)) {
    throw new Error(`Sub-agents may nest to a depth of ${limit ?? DEFAULT_MAX_DEPTH} at most. Do this task yourself.`)
  }
  return { path, ...(limit !== undefined && { maxDepth: limit }) }
}

function pausedState({ resumed, decisions }: ToolContext): Paused | undefined {
  if (!resumed?.children && !decisions.some(({ path }) => path?.length)) return undefined
  const state = resumed?.state as Paused | undefined
  // To start again instead would repeat all that the sub-agent has done.
  if (!state) throw new Error('The sub-agent cannot resume: the run was not given its `pending` calls.')
  if (state.version !== 1) {
    throw new Error(`The sub-agent cannot resume: its state has version ${String(state.version)}, and this reads 1.`)
  }
  const denial = decisions.find(({ path, approved }) => !path?.length && approved !== true)
  if (denial) throw new Error(`The call was denied${denial.reason ? `: ${denial.reason}` : '.'}`)
  return state
}

/** The settings that resume the calls inside this one, with paths as the sub-agent sees them. */
function resume({ resumed, decisions }: ToolContext): object {
  const inside = decisions.flatMap((each) => (each.path?.length ? [{ ...each, path: each.path.slice(1) }] : []))
  return { pending: resumed?.children, decisions: inside }
}

function report({ reason, text, output, error, detail, pending }: Result): unknown {
  if (reason === 'end' && !pending) return output ?? text
  const external = pending && `it cannot be given the result of ${pending.map(({ name }) => name).join(', ')}`
  const why = error?.message ?? detail ?? external
  const problem = `The sub-agent did not finish (${reason}${why ? `: ${why}` : ''}).`
  return outcome({ output: text === '' ? problem : `${problem} Its last words: ${text}`, isError: true })
}
