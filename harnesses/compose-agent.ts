/** The default agent as one stage. Copy it to make your own. */
import {
  answer,
  APPROVER,
  askApproval,
  chain,
  closeAbandonedCalls,
  deadline,
  idleTimeout,
  loop,
  mapRequest,
  recover,
  requestFrames,
  requireReply,
  scopeKey,
  retry,
  toolSearch,
  withSystemPrompt,
  withTools,
  wrap,
  error,
  type Approver,
  type Clock,
  type Layer,
  type Params,
  type RecoverOptions,
  type RetryOptions,
  type Stage,
  type Tool,
} from 'it-harness'
import { hookLayers, type Parts } from 'it-harness/extensions'
import { history, type History, type Locker } from 'it-harness/sessions'

export interface AgentComposition<Context = any> extends Parts<Context> {
  model: Stage<Context>
  /** Model calls in one run: 25 by default. */
  maxIterations?: number
  /** Keeps the conversation of each run that names a `session`. */
  sessions?: History & Locker
  /** Settings for every run. A run's own go over them. */
  settings?: Params
  /** The deadline of a run. By default it is 10 minutes, not counting waits for an approval or a limiter. */
  timeoutMs?: number | false
  /** How long a provider may be silent: 5 minutes by default. */
  idleTimeoutMs?: number | false
  /** Options for the default retry, a layer to use in its place, or none. */
  retry?: RetryOptions | Layer | false
  /** Options for the repair of requests that the provider refuses, or none. */
  recover?: RecoverOptions | false
  /** Marks the system prompt and the last message for the provider's cache. On by default. */
  cache?: boolean
  /** 8 by default. */
  toolConcurrency?: number
  /** 2 minutes by default. */
  toolTimeoutMs?: number
  /** How much of a tool's result the model sees: 64 KiB by default. */
  maxResultBytes?: number
  /** Decides approvals as they come up. Without it, a run ends with such calls pending. */
  approve?: Approver<Context>
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

export interface Host extends Omit<Parts, 'hooks' | 'system' | 'tools'> {
  /** Keeps the sessions of an agent that has no store of its own. */
  store?: History & Locker
  /** Stands between the agent and its store. */
  sessions?(store: History & Locker): History & Locker
}

/** The tools that one run has in place of the agent's. */
export const RUN_TOOLS = scopeKey<readonly Tool[]>('tools of a run')

/** In each list the host's parts come first, then the hooks, the agent's own, and those of its extensions. */
export function composeAgent(options: AgentComposition, extensions: readonly Parts[] = [], host: Host = {}): Stage {
  const { model, system, sessions = host.store, cache, approve, clock, timeoutMs = 600_000, idleTimeoutMs } = options
  const given = [options, ...extensions]
  const everyPart: Parts[] = [host, hookLayers(...given.flatMap(({ hooks }) => hooks ?? [])), ...given]
  const all = <Part>(pick: (parts: Parts) => readonly Part[] | undefined): Part[] =>
    everyPart.flatMap((parts) => pick(parts) ?? [])
  const taps = everyPart.flatMap((parts) => parts.taps ?? [])

  const own = ownTools(options, extensions)
  const tools = withTools((run) => RUN_TOOLS.get(run) ?? own, {
    layers: [
      ...all((parts) => parts.toolLayers),
      ...(approve ? [askApproval(approve)] : []),
      ...taps.flatMap(({ tool }) => tool ?? []),
    ],
    concurrency: options.toolConcurrency,
    timeoutMs: options.toolTimeoutMs,
    maxResultBytes: options.maxResultBytes,
    clock,
  })
  const turn = wrap(
    model,
    tools,
    withSystemPrompt({ system, cache, additions: extensions.map((each) => each.system) }),
    ...(host.modelLayers ?? []),
    requireReply({ maxAttempts: options.retry === false ? 1 : undefined }),
    ...all((parts) => (parts === host ? [] : parts.modelLayers)),
    ...(options.recover === false ? [] : [recover(options.recover)]),
    ...retryLayers(options),
    ...all((parts) => parts.attemptLayers),
    toolSearch(),
    ...taps.flatMap(({ attempt }) => attempt ?? []),
    ...(idleTimeoutMs === false ? [] : [idleTimeout(idleTimeoutMs, { clock })]),
  )
  return wrap(
    loop(chain(turn, ...all((parts) => parts.stages))),
    ...taps.flatMap(({ run }) => run ?? []),
    withDefaults(options),
    ...(approve ? [withApprover(approve)] : []),
    ...all((parts) => parts.layers),
    ...(timeoutMs === false ? [] : [deadline(timeoutMs, { clock, pauses: options.timeoutMs === undefined })]),
    sessions ? history(host.sessions?.(sessions) ?? sessions, { recover: options.recover }) : refuseSessions,
    ...all((parts) => parts.loopLayers),
    mapRequest(
      ({ messages, params }) => ({
        messages: closeAbandonedCalls(messages, 'The call was not run.', { sharesMessages: true }),
        params,
      }),
      { sharesMessages: true },
    ),
  )
}

/** It throws for a list that `withTools` would refuse. */
function ownTools(options: AgentComposition, extensions: readonly Parts[]): Tool[] {
  const lists = [options, ...extensions].map(({ tools = [] }) => tools)
  const tools = lists.flatMap((list) => list)
  withTools(lists.find((list) => !Array.isArray(list)) ?? tools)
  return tools
}

function retryLayers({ retry: choice, clock }: AgentComposition): Layer[] {
  if (choice === false) return []
  return [typeof choice === 'function' ? choice : retry({ clock, ...choice })]
}

function withApprover(approve: Approver): Layer {
  return (inner) => (input, run) => inner(input, APPROVER.provide(run, approve))
}

function withDefaults({ settings, maxIterations }: AgentComposition): Layer {
  if (maxIterations !== undefined && !(maxIterations >= 0 && Math.floor(maxIterations) === maxIterations)) {
    throw new RangeError(`maxIterations must be a whole number, not ${maxIterations}`)
  }
  return mapRequest(({ messages, params }) => ({ messages, params: { maxIterations, ...settings, ...params } }))
}

/** A session that nothing stores would lose its conversation without a word. */
function refuseSessions(inner: Stage): Stage {
  const message = 'This run names a session, but the agent has no `sessions` store'
  return answer((request, run) =>
    request.params.session === undefined
      ? inner(requestFrames(request), run)
      : [error({ message, source: 'agent', kind: 'invalid_request', retryable: false })],
  )
}
