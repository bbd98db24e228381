/** A prompt is one request and one response, so whatever a run leaves pending is settled before it is answered. */
import {
  answer,
  approve,
  askApproval,
  awaitingApproval,
  chain,
  createFold,
  deny,
  end,
  forward,
  isToolResult,
  requestFrames,
  runTools,
  step,
  toolCall,
  usageEvents,
  type ApprovalRequest,
  type ApproverAnswer,
  type Decision,
  type Layer,
  type Message,
  type Tool,
} from 'it-harness'

/** Each run has its own cap on model calls, so this is what ends a stage that calls the client's tools for ever. */
const MAX_TOOL_ROUNDS = 100

export type Ask = (call: ApprovalRequest, signal: AbortSignal) => Promise<ApproverAnswer>

/** Goes around a stage that keeps its conversation. It declares `tools` as the caller's, and runs them. */
export function settlePending(ask: Ask, tools: () => readonly Tool[]): Layer {
  const alwaysAllowed = new Set<string>()
  // They pass none of the stage's tool layers, so the person is asked about each that may change something.
  const guarded = (tool: Tool): Tool => ({
    ...tool,
    needsApproval: !tool.annotations?.readOnlyHint && !alwaysAllowed.has(tool.name),
  })
  const asking = askApproval(async (call, { signal }) => {
    const said = await ask(call, signal)
    if (typeof said === 'object' && said.approved && said.always) alwaysAllowed.add(call.name)
    return said
  })

  return (inner) =>
    answer(async function* (first, run) {
      const offered = tools()
      const specs = offered.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }))
      const params = { ...first.params, ...(specs.length > 0 && { tools: specs }) }
      let request = { messages: first.messages, params }

      for (let rounds = 0; ;) {
        const fold = createFold()
        const terminal = yield* forward(inner(requestFrames(request), run), fold.add)
        fold.add(terminal)
        const { pending = [] } = fold.result()
        if (pending.length === 0) return yield terminal
        yield* usageEvents(terminal, inner.info)

        const decisions: Decision[] = []
        for (const call of awaitingApproval(pending)) {
          const said = await ask(call, run!.signal)
          const given = typeof said === 'object' ? said : { approved: said }
          decisions.push(given.approved ? approve(call, given) : deny(call))
        }

        const calls = pending.filter(({ awaiting }) => awaiting === 'result')
        if (decisions.length === 0 && ++rounds > MAX_TOOL_ROUNDS) {
          return yield end('max_iterations', { detail: `The run stopped after ${MAX_TOOL_ROUNDS} rounds of calls` })
        }
        const messages: Message[] = []
        const results = createFold((message) => messages.push(message))
        const reply = [...calls.map(({ id, name, input }) => toolCall({ id, name, input })), step('tool_use'), end()]
        for await (const frame of chain(runTools(offered.map(guarded), { layers: [asking] }))(reply, run)) {
          if (isToolResult(frame)) results.add(frame)
          if (isToolResult(frame) || frame.type === 'EVENT') yield frame
        }
        request = { messages, params: { ...params, ...(decisions.length > 0 && { decisions }) } }
      }
    })
}
