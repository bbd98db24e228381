import {
  HarnessError,
  param,
  promptFrames,
  start,
  steerable,
  withInfo,
  withTools,
  type ErrorContent,
  type FrameInput,
  type Frames,
  type Params,
  type Prompt,
  type Result,
  type Run,
  type RunControls,
  type RunHandle,
  type Stage,
  type Tool,
} from 'it-harness'
import type { Extension } from 'it-harness/extensions'
import { composeAgent, RUN_TOOLS, type AgentComposition, type Host } from './compose-agent.ts'
import { createExtensionSet, type Lease, type Variant } from './extension-set.ts'

export interface AgentResult extends Result {
  /** Words to show a person when the reason is `'error'`. */
  errorMessage?: string
}

export interface AgentOptions<Context = any> extends AgentComposition<Context> {
  extensions?: readonly Extension<Context>[]
  /**
   * What awaiting a failed run does. `'fallback'` (the default) gives a result with the error and an
   * `errorMessage`, `'throw'` rejects with a HarnessError, and a function returns the message or throws.
   */
  errorPolicy?: 'fallback' | 'throw' | ((error: ErrorContent, result: Result) => string | Promise<string>)
  /** The message of the `'fallback'` policy. */
  errorMessage?: string
}

export interface RunOptions<Context = any> extends Pick<
  Params,
  'session' | 'sessionTurn' | 'systemSuffix' | 'metadata' | 'pending' | 'decisions'
> {
  /** Cancels the run when it fires. */
  signal?: AbortSignal
  settings?: Params
  /** Your own object, such as a user and a database handle, for tools, hooks and layers. It is never sent or stored. */
  context?: Context
  /** In place of all the agent's tools, those of its extensions included. */
  tools?: readonly Tool<unknown, Context>[]
  /** In place of the agent's model. */
  model?: Stage<Context>
}

/** An agent that declares a type of context must be given one. */
export type RunArguments<Context> = undefined extends Context
  ? [options?: RunOptions<Context>]
  : [options: RunOptions<Context> & { context: Context }]

/** An agent is a stage too, so it goes in `pipe`, `chain`, `wrap` and `duplex`. */
export type Agent<Context = any> = Stage<Context> & {
  /** One run. It starts when it is first iterated (for frames) or awaited (for the result). */
  run(input: Prompt, ...options: RunArguments<Context>): RunHandle<AgentResult>
  /** This agent as a stage, with more parts outside all of its own: the way in for a host such as a durable worker. */
  within(host: Host): Stage<Context>
  /** The store that it was given. */
  readonly sessions?: AgentOptions['sessions']
  listTools(): Tool<unknown, Context>[]
  /** Holds from the next run. */
  addExtension(extension: Extension<Context>): void
  /** Holds from the next run. The extension is closed now, or else when the runs that use it have ended. */
  removeExtension(name: string): Promise<boolean>
  /** Says how many runs took the input. */
  steerAll(input: Prompt): number
  cancelAll(reason?: unknown): void
  /** Cancels all runs, waits for them, and closes all extensions. */
  close(): Promise<void>
}

/**
 * A model in a loop with its tools. By default it retries, has an idle timeout and a deadline, marks its prompt for
 * caching, and stops after 25 model calls. `Context` is the type of what each run is given as its `context`.
 *
 * @example
 * const helper = agent({ model: anthropic({ model: 'claude-sonnet-5-6' }), system: 'Be brief.', tools: [add] })
 * const { text } = await helper.run('What is 2 + 3?')
 */
export function agent<Context = any>(options: AgentOptions<Context>): Agent<Context>
export function agent(options: AgentOptions): Agent {
  assertModel(options?.model, 'agent')
  const finish = applyErrorPolicy(options)
  const extensions = createExtensionSet(options.extensions ?? [], (list, { model = options.model, host } = {}) =>
    composeAgent({ ...options, model }, list, host),
  )
  const runs = new Set<RunControls>()
  const whenIdle: (() => void)[] = []

  function leave(ended: RunControls, release: (() => void) | undefined): void {
    runs.delete(ended)
    release?.()
    if (runs.size === 0) whenIdle.splice(0).forEach((resolve) => resolve())
  }

  function run(
    input: Prompt,
    { signal, settings, context, tools, model, ...rest }: RunOptions = {},
  ): RunHandle<AgentResult> {
    if (model !== undefined) assertModel(model, 'run')
    if (tools !== undefined) withTools(tools) // It throws for a list that is not valid.
    const given = [...Object.entries(settings ?? {}), ...Object.entries(rest)].filter(
      ([, value]) => value !== undefined,
    )
    const request = [...given.map(([key, value]) => param(key, value)), ...promptFrames(input)]
    const { stage, release } = extensions.lease({ model })
    const chosen: Stage = (frames, own) => stage(frames, RUN_TOOLS.provide(own, tools))
    const handle: RunHandle<AgentResult> = start(chosen, request, {
      signal,
      context,
      finish,
      onClose: () => leave(handle, release),
    })
    runs.add(handle)
    return handle
  }

  function asStage(variant?: Variant): Stage {
    function call(input: FrameInput, outer?: Run): Frames {
      let lease: Lease | undefined
      function open(inner: Run): Frames {
        runs.add(frames)
        return (lease = extensions.lease(variant)).stage(input, RUN_TOOLS.provide(inner, undefined))
      }
      const frames = steerable(open, outer, { onClose: () => leave(frames, lease?.release) })
      return frames
    }
    return withInfo(call, options.model.info)
  }

  const cancelAll = (reason?: unknown): void => runs.forEach((each) => each.cancel(reason))

  return Object.assign(asStage(), {
    run,
    sessions: options.sessions,
    within: (host: Host) => asStage({ host }),
    listTools: () => [options, ...extensions.list()].flatMap(({ tools }) => tools ?? []),
    addExtension: extensions.add,
    removeExtension: extensions.remove,
    steerAll: (input: Prompt) => [...runs].filter((each) => each.steer(input)).length,
    cancelAll,
    async close(): Promise<void> {
      cancelAll('The agent was closed')
      if (runs.size > 0) await new Promise<void>((resolve) => whenIdle.push(resolve))
      await extensions.close()
    },
  })
}

function assertModel(model: unknown, where: string): void {
  if (typeof model === 'function') return
  const advice =
    model instanceof Promise
      ? 'Await it first.'
      : 'doStream' in Object(model)
        ? 'This is an AI SDK model: give it to fromAiSdk first.'
        : 'Give one such as anthropic({ model }).'
  throw new TypeError(`${where}: model must be a stage. ${advice}`)
}

function applyErrorPolicy(options: AgentOptions): (result: Result) => Promise<AgentResult> {
  const { errorPolicy = 'fallback', errorMessage = 'Something went wrong. Please try again.' } = options
  if (typeof errorPolicy !== 'function' && errorPolicy !== 'fallback' && errorPolicy !== 'throw') {
    throw new TypeError(`agent: errorPolicy must be 'fallback', 'throw' or a function, not ${String(errorPolicy)}`)
  }
  return async (result) => {
    if (!result.error) return result
    if (errorPolicy === 'throw') throw new HarnessError(result.error)
    return {
      ...result,
      errorMessage: errorPolicy === 'fallback' ? errorMessage : await errorPolicy(result.error, result),
    }
  }
}
