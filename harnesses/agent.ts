import {
  HarnessError,
  param,
  promptFrames,
  start,
  steerable,
  withInfo,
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
import { composeAgent, type AgentComposition, type Host } from './compose-agent.ts'
import { createExtensionSet, type Lease } from './extension-set.ts'

export interface AgentResult extends Result {
  /** Words to show a person when the reason is `'error'`. */
  errorMessage?: string
}

export interface AgentOptions extends AgentComposition {
  extensions?: readonly Extension[]
  /**
   * What awaiting a failed run does. `'fallback'` (the default) gives a result with the error and an
   * `errorMessage`, `'throw'` rejects with a HarnessError, and a function returns the message or throws.
   */
  errorPolicy?: 'fallback' | 'throw' | ((error: ErrorContent, result: Result) => string | Promise<string>)
  /** The message of the `'fallback'` policy. */
  errorMessage?: string
}

export interface RunOptions extends Pick<Params, 'session' | 'systemSuffix' | 'metadata' | 'pending' | 'decisions'> {
  /** Cancels the run when it fires. */
  signal?: AbortSignal
  settings?: Params
}

/** An agent is a stage too, so it goes in `pipe`, `chain`, `wrap` and `duplex`. */
export type Agent = Stage & {
  run(input: Prompt, options?: RunOptions): RunHandle<AgentResult>
  /** This agent as a stage, with more parts outside all of its own: the way in for a host such as a durable worker. */
  within(host: Host): Stage
  listTools(): Tool[]
  /** Holds from the next run. */
  addExtension(extension: Extension): void
  /** Holds from the next run. The extension is closed now, or else when the runs that use it have ended. */
  removeExtension(name: string): Promise<boolean>
  /** Says how many runs took the input. */
  steerAll(input: Prompt): number
  cancelAll(reason?: unknown): void
  /** Cancels all runs, waits for them, and closes all extensions. */
  close(): Promise<void>
}

export function agent(options: AgentOptions): Agent {
  if (typeof options?.model !== 'function') {
    const isPromise = (options?.model as unknown) instanceof Promise
    throw new TypeError(
      `agent: model must be a stage. ${isPromise ? 'Await it first.' : 'Give one such as anthropic({ model }).'}`,
    )
  }
  const finish = applyErrorPolicy(options)
  const extensions = createExtensionSet(options.extensions ?? [], (list) => composeAgent(options, list))
  const runs = new Set<RunControls>()
  const whenIdle: (() => void)[] = []

  function leave(ended: RunControls, release: (() => void) | undefined): void {
    runs.delete(ended)
    release?.()
    if (runs.size === 0) whenIdle.splice(0).forEach((resolve) => resolve())
  }

  function run(input: Prompt, { signal, settings, ...rest }: RunOptions = {}): RunHandle<AgentResult> {
    const given = [...Object.entries(settings ?? {}), ...Object.entries(rest)].filter(
      ([, value]) => value !== undefined,
    )
    const request = [...given.map(([key, value]) => param(key, value)), ...promptFrames(input)]
    const { stage, release } = extensions.lease()
    const handle: RunHandle<AgentResult> = start(stage, request, {
      signal,
      finish,
      onClose: () => leave(handle, release),
    })
    runs.add(handle)
    return handle
  }

  function asStage(input: FrameInput, outer?: Run): Frames {
    let lease: Lease | undefined
    function open(inner: Run): Frames {
      runs.add(frames)
      return (lease = extensions.lease()).stage(input, inner)
    }
    const frames = steerable(open, outer, { onClose: () => leave(frames, lease?.release) })
    return frames
  }

  const cancelAll = (reason?: unknown): void => runs.forEach((each) => each.cancel(reason))

  return Object.assign(withInfo(asStage, options.model.info), {
    run,
    within: (host: Host) => composeAgent(options, extensions.list(), host),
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
