/** Code that compiled against release 0.1.0, in the forms that a wider signature most easily breaks. */
import * as core from 'it-harness'
import { approve, chain, createLifecycleWrapper, duplex, fromDuplex, loop, text, tool, wrap } from 'it-harness'
import type { ApprovalRequest, Duplex, Layer, Run, Stage, Tool, ToolContext, ToolLayer } from 'it-harness'
import type { HookContext } from 'it-harness/extensions'
import { agent, type Agent, type RunOptions } from 'it-harness/harnesses'
import { inspectTrace } from 'it-harness/testing'

declare const model: Stage
declare const pending: ApprovalRequest[]
declare const signal: AbortSignal

// A callback names the lifecycle that it is given to.
const lifecycle = createLifecycleWrapper(model, { onMaxIterations: (state) => lifecycle.abort(`${state.iteration}`) })

// Functions of one argument are callbacks.
export const duplexes: Duplex[] = [model].map(duplex)
export const stages: Stage[] = [...[model].map(loop), ...[() => duplex(model)].map(fromDuplex)]
export const decisions = pending.map(approve)
export const timelines = ['run.jsonl'].map(inspectTrace).map((each) => each.timeline())

// Interfaces are extended, and types are taken from functions.
export interface OwnToolContext extends ToolContext {
  user: string
}
export interface OwnHookContext extends HookContext {
  user: string
}
export interface OwnRunOptions extends RunOptions {
  user: string
}
const options: Parameters<typeof agent>[0] = { model }
const helper: ReturnType<typeof agent> = agent(options)
export const run = (...given: Parameters<Agent['run']>) => helper.run(...given)

// Runs and contexts are written by hand, with the members that they had.
const byHand: Run = { signal }
const copying: Layer = (inner) => (input, outer) => inner(input, { signal, gate: outer?.gate, inbox: outer?.inbox })
export const reply = wrap(chain(model), copying)([text('Hi')], byHand)
export const hookContext: HookContext = { metadata: {}, signal, steer: () => true, cancel() {} }

const echo: Tool = tool({ name: 'echo', inputSchema: { type: 'object' }, execute: (input) => input })
const request = { messages: [], params: {} }
export const output = echo.execute?.({}, { signal, id: 'call_1', request, emit: async () => {}, decisions: [] })
export const direct: ToolLayer = () => async (call, context) => ({
  output: await context.tool?.execute?.(call.input, context),
})

export const asCallbacks = [
  [{ messages: [], params: {} }].map(core.requestFrames),
  [(request: core.ModelRequest) => request].map(core.mapRequest),
  [() => []].map(core.answer),
]
