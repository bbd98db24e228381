import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import type { Layer, Run, Stage } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { end, toolResult } from '../frames/factories.ts'
import { isTerminal } from '../frames/guards.ts'
import { openCalls, type ToolCall } from '../frames/messages.ts'
import type { PendingCall } from '../frames/params.ts'
import type { Frame, FrameInput, Terminal } from '../frames/types.ts'
import { abortable } from '../streams/abortable.ts'
import { decisionsFor } from './approvals.ts'
import { createCallRunner, type CallRunner, type ToolOptions } from './call-runner.ts'
import type { Tool } from '../parts/tool.ts'

/** After any other reason, such as a refusal, calls are answered but not run. */
const RUNS_CALLS = new Set(['tool_use', 'end', 'max_tokens', 'pause'])

/**
 * Goes after a model. When the model's reply has ended well, it runs the calls and adds their results.
 * The request must declare the tools; `withTools` does both.
 */
export function runTools(tools: readonly Tool[], options: ToolOptions = {}): Stage {
  const runCalls = createCallRunner(tools, options)
  return async function* (input, run) {
    yield* answerCalls(abortable(input, run?.signal), runCalls, { messages: [], params: {} }, run)
  }
}

/**
 * Gives a model tools: declares them, runs their calls, and resumes the calls that a request leaves open.
 * Tools that the request itself declares are the caller's to run.
 */
export function withTools(tools: readonly Tool[], options: ToolOptions = {}): Layer {
  const runCalls = createCallRunner(tools, options)
  const specs = tools.map(({ name, description, inputSchema }) => ({
    name,
    ...(description !== undefined && { description }),
    inputSchema,
  }))

  return (model) =>
    answer((request, run) => {
      const { messages, params } = request
      const open = messages.at(-1)?.role === 'user' ? [] : openCalls(messages)
      if (open.length > 0) return resume(open, runCalls, request, run)
      const callers = params.tools?.filter(({ name }) => !specs.some((spec) => spec.name === name)) ?? []
      const declared = specs.length > 0 ? { ...params, tools: [...specs, ...callers] } : params
      return answerCalls(model(requestFrames({ messages, params: declared }), run), runCalls, request, run)
    })
}

async function* answerCalls(
  reply: FrameInput,
  runCalls: CallRunner,
  request: ModelRequest,
  run: Run | undefined,
): AsyncGenerator<Frame> {
  let calls: ToolCall[] = []
  let committed = 0
  let terminal: Terminal | undefined
  for await (const frame of reply) {
    if (isTerminal(frame)) {
      terminal ??= frame
      continue
    }
    if (frame.type === 'STEP') committed = calls.length
    else if (frame.type === 'RESET') calls.length = committed
    else if (frame.type === 'TOOL' && frame.content.phase === 'call') {
      const { phase: _, ...call } = frame.content
      calls.push(call)
    } else if (frame.type === 'TOOL' && frame.content.phase === 'result') {
      calls = calls.filter(({ id }) => id !== frame.content.id)
      committed = calls.length
    }
    yield frame
  }

  if (terminal?.type !== 'END' || calls.length === 0) {
    if (terminal) yield terminal
    else if (run?.signal?.aborted) yield aborted(run.signal)
  } else if (RUNS_CALLS.has(terminal.content?.reason ?? 'end')) {
    // A simple model sends no STEP, and its calls must be final before they run.
    if (committed < calls.length) yield { type: 'STEP', content: { reason: 'tool_use' } }
    const jobs = calls.map((call) => ({ call }))
    yield finish(yield* runCalls(jobs, request, run), run, terminal)
  } else {
    const output = `The call was not run, because the reply ended with "${terminal.content.reason}".`
    for (const call of calls) yield toolResult(call, output, { isError: true })
    yield terminal
  }
}

/** Only a decision runs an open call. A conversation alone never does, since anyone may have written it. */
async function* resume(
  open: ToolCall[],
  runCalls: CallRunner,
  request: ModelRequest,
  run: Run | undefined,
): AsyncGenerator<Frame> {
  const { pending = [], decisions } = request.params
  const jobs = open.map((call) => ({
    call,
    resumed: pending.find(({ id }) => id === call.id),
    decisions: decisionsFor(call, decisions),
  }))
  const decided = jobs.filter((job) => job.decisions.length > 0)
  const undecided = jobs
    .filter((job) => job.decisions.length === 0)
    .map(({ call, resumed }): PendingCall => resumed ?? { ...call, awaiting: 'result' })
  yield finish([...undecided, ...(yield* runCalls(decided, request, run))], run)
}

function finish(pending: PendingCall[], run: Run | undefined, modelEnd?: Frame<'END'>): Terminal {
  if (run?.signal?.aborted) return aborted(run.signal, modelEnd?.content?.usage)
  const { reason: _, ...rest } = modelEnd?.content ?? {}
  return end('tool_use', { ...rest, ...(pending.length > 0 && { pending }) })
}
