import { offerIn, openExchange, wasOffered } from '../core/exchange.ts'
import { finishedCalls } from '../core/finished-calls.ts'
import { passingThrough, passUntil } from '../core/pass-through.ts'
import { answer, readRequest, requestFrames, type ModelRequest } from '../core/request.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Layer, Run, ScopedRun, Stage } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { end, toolResult } from '../frames/factories.ts'
import { isTerminal } from '../frames/guards.ts'
import { openCalls, type ToolCall } from '../frames/messages.ts'
import type { PendingCall } from '../frames/params.ts'
import type { Frame, FrameInput, Terminal } from '../frames/types.ts'
import { mendArguments } from '../json/index.ts'
import type { ToolContext } from '../parts/tool.ts'
import { CALL_JUDGES, decisionsFor } from './approvals.ts'
import { createCallRunner, type Job, type ToolOptions } from './call-runner.ts'
import { toolSets, type Tools, type ToolSet } from './tool-set.ts'

/** After any other reason, such as a refusal, calls are answered but not run. */
export const RUNS_CALLS = new Set(['tool_use', 'end', 'max_tokens', 'pause'])

/** Runs calls for the request in the run's exchange, and gives those that are left pending. */
type RunCalls = (calls: ToolCall[], run: ScopedRun) => AsyncGenerator<Frame, PendingCall[]>

/**
 * Goes after a model. When the model's reply has ended well, it runs the calls and adds their results.
 * The request must declare the tools, and one that it leaves out does not run. `withTools` does both.
 *
 * @example
 * const turn = chain(model, runTools(tools))
 */
export function runTools<Context = any>(tools: Tools<Context>, options: ToolOptions<Context> = {}): Stage<Context> {
  const runCalls = createRunCalls(toolSets(tools), options)
  return async function* (input, given) {
    const run = given?.scope ? (given as ScopedRun) : openExchange(given)
    // The model starts at the first read below, so the first request to be read from here on is the one that it answers.
    const { exchange } = run.scope
    const offer = exchange.input && offerIn(exchange.input)
    exchange.request = undefined
    exchange.offers = { declared: offer?.tools && offer, byCall: new Map() }
    // After a cancel the model still gets to report its usage.
    yield* answerCalls(
      superviseRun(() => input, run),
      runCalls,
      run,
    )
  }
}

/**
 * Gives a model tools: declares them, runs their calls, and resumes the calls that a request leaves open.
 * Tools that the request itself declares are the caller's to run. One that a layer inside takes out does not run.
 *
 * @example
 * const turn = wrap(model, withTools(tools), retry())
 */
export function withTools<Context = any>(tools: Tools<Context>, options: ToolOptions<Context> = {}): Layer<Context> {
  const setFor = toolSets(tools)
  const runCalls = createRunCalls(setFor, options)
  const judges = options.layers?.flatMap(({ judge }) => judge ?? []) ?? []

  return (model) =>
    answer<Context>(
      (request, outer) => {
        const { messages, params } = request
        const run = openExchange(outer)
        run.scope.exchange.request = request
        const open = messages.at(-1)?.role === 'user' ? [] : openCalls(messages)
        const isModels = [...open, ...(params.pending ?? [])].some(({ hosted }) => hosted)
        if (open.length > 0 && !isModels) return resume(open, runCalls, request, run)
        const { specs, byName } = setFor(run)
        const callers = params.tools?.filter(({ name }) => !byName.has(name)) ?? []
        const declared = specs.length > 0 ? { ...params, tools: [...specs, ...callers] } : params
        run.scope.exchange.offers = { declared: declared.tools && declared, byCall: new Map() }
        const judged = judges.length > 0 ? CALL_JUDGES.provide(run, [...(CALL_JUDGES.get(run) ?? []), ...judges]) : run
        return answerCalls(model(requestFrames({ messages, params: declared }), judged), runCalls, run)
      },
      { sharesMessages: true },
    )
}

function createRunCalls(setFor: (run: Run | undefined) => ToolSet, options: ToolOptions): RunCalls {
  const runJobs = createCallRunner(explainAbsence, options)

  function explainAbsence({ name }: ToolCall, { run, request }: ToolContext): string {
    const { byName } = setFor(run)
    const isKnown = byName.has(name) || request.params.tools?.some((each) => each.name === name)
    if (isKnown) return `The call was not run: ${name} was not among the tools offered in this request.`
    return `There is no tool named ${name}. The tools are: ${[...byName.keys()].join(', ') || 'none'}.`
  }

  return (calls, run) => {
    const { exchange } = run.scope
    exchange.request ??= exchange.input && readRequest(exchange.input)
    const { offers, request = { messages: [], params: {} } } = exchange
    const { tools, pending = [], decisions } = request.params
    const { byName } = setFor(run)

    function toJob(given: ToolCall): Job {
      if (offers && !wasOffered({ ...offers, declared: offers.declared ?? (tools && request.params) }, given))
        return { call: given }
      const tool = byName.get(given.name)
      const spec = tool ?? tools?.find(({ name }) => name === given.name)
      // Before any layer sees it, so that a guard judges the very input that the tool will get.
      const mended = spec && mendArguments(given, spec.inputSchema ?? {})
      const call = !mended || mended.problems ? given : { id: given.id, name: given.name, input: mended.value }
      if (spec && !tool) {
        // A tool that only the request declares belongs to the caller, unless its arguments cannot be read.
        return call.malformed === undefined
          ? { call, isCallers: true }
          : { call, tool: { ...spec, external: true, validate: async (value) => ({ value }) } }
      }
      if (offers) return { call, tool }
      const decided = [...decisionsFor(given, decisions), ...decisionsFor(call, decisions)]
      const own = [...new Set(decided)].map((each) => (each.path?.length ? each : { ...each, input: call.input }))
      return { call, tool, resumed: pending.find(({ id }) => id === call.id), decisions: own }
    }

    // A tool may sort or cut the list that it is given.
    return runJobs(calls.map(toJob), { ...request, messages: [...request.messages] }, run)
  }
}

const answerCalls = passingThrough(async function* (reply: FrameInput, runCalls: RunCalls, run: ScopedRun) {
  let calls: ToolCall[] = []
  let committed = 0
  let terminal: Terminal | undefined
  const rest = passUntil(reply, (frame) => {
    if (frame.type === 'STEP') committed = calls.length
    else if (frame.type === 'RESET') calls.length = committed
    else if (frame.type === 'TOOL' && frame.content.phase === 'call' && !frame.content.hosted) {
      const { phase: _, ...call } = frame.content
      calls.push(call)
      finishedCalls(run).delete(call.id) // A model may use an id again.
    } else if (frame.type === 'TOOL' && frame.content.phase === 'result') {
      calls = calls.filter(({ id }) => id !== frame.content.id)
      committed = calls.length
    }
    return isTerminal(frame)
  })
  for (let frame; (frame = yield rest);) terminal ??= frame as Terminal

  if (terminal?.type !== 'END' || calls.length === 0) {
    if (terminal) yield terminal
    else if (run.signal.aborted) yield aborted(run.signal)
  } else if (RUNS_CALLS.has(terminal.content?.reason ?? 'end')) {
    // A simple model sends no STEP, and its calls must be final before they run.
    if (committed < calls.length) yield { type: 'STEP', content: { reason: 'tool_use' } }
    yield finish(yield* runCalls(calls, run), run, terminal)
  } else {
    const output = `The call was not run, because the reply ended with "${terminal.content.reason}".`
    for (const call of calls) yield toolResult(call, output, { isError: true })
    yield terminal
  }
})

/** Only a decision runs an open call. A conversation alone never does, since anyone may have written it. */
async function* resume(
  open: ToolCall[],
  runCalls: RunCalls,
  { params }: ModelRequest,
  run: ScopedRun,
): AsyncGenerator<Frame> {
  const { pending = [], decisions } = params
  const waiting = (call: ToolCall): PendingCall =>
    pending.find(({ id }) => id === call.id) ?? { ...call, awaiting: 'result' }
  const decided = open.filter((call) => isDecided(call, waiting(call)))
  const undecided = open.filter((call) => !decided.includes(call)).map(waiting)
  yield finish([...undecided, ...(yield* runCalls(decided, run))], run)

  /** A call that waits holds its mended input, and the conversation the model's own. */
  function isDecided(...forms: ToolCall[]): boolean {
    return forms.some((call) => decisionsFor(call, decisions).length > 0)
  }
}

function finish(pending: PendingCall[], run: Run, modelEnd?: Frame<'END'>): Terminal {
  if (run.signal.aborted) return aborted(run.signal, modelEnd?.content?.usage)
  const { reason: _, ...rest } = modelEnd?.content ?? {}
  return end('tool_use', { ...rest, ...(pending.length > 0 && { pending }) })
}
