import {
  HarnessError,
  param,
  promptFrames,
  start,
  withInfo,
  type ErrorContent,
  type Params,
  type Prompt,
  type Result,
  type RunHandle,
  type Stage,
} from 'it-harness'
import type { Extension } from 'it-harness/extensions'
import { composeAgent, type AgentComposition } from './compose-agent.ts'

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
}

export function agent(options: AgentOptions): Agent {
  if (typeof options?.model !== 'function') {
    const hint =
      (options?.model as unknown) instanceof Promise ? 'Await it first.' : 'Give one such as anthropic({ model }).'
    throw new TypeError(`agent: model must be a stage. ${hint}`)
  }
  const { errorPolicy = 'fallback', errorMessage = 'Something went wrong. Please try again.' } = options
  if (typeof errorPolicy !== 'function' && errorPolicy !== 'fallback' && errorPolicy !== 'throw') {
    throw new TypeError(`agent: errorPolicy must be 'fallback', 'throw' or a function, not ${String(errorPolicy)}`)
  }
  const extensions = (options.extensions ?? []).toSorted((a, b) => (b.priority ?? 0) - (a.priority ?? 0))
  const composed = composeAgent(options, extensions)

  async function finish(result: Result): Promise<AgentResult> {
    if (!result.error) return result
    if (errorPolicy === 'throw') throw new HarnessError(result.error)
    return {
      ...result,
      errorMessage: errorPolicy === 'fallback' ? errorMessage : await errorPolicy(result.error, result),
    }
  }

  function run(input: Prompt, { signal, settings, ...rest }: RunOptions = {}): RunHandle<AgentResult> {
    const given = [...Object.entries(settings ?? {}), ...Object.entries(rest)].filter(
      ([, value]) => value !== undefined,
    )
    return start(composed, [...given.map(([key, value]) => param(key, value)), ...promptFrames(input)], {
      signal,
      finish,
    })
  }

  return Object.assign(
    withInfo((input, context) => composed(input, context), composed.info),
    { run },
  )
}
