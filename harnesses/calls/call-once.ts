import { HarnessError, type Layer, type Params, type Prompt, type Result, type StopReason } from 'it-harness'
import { agent, type AgentOptions } from '../agent.ts'

export type AgentOption =
  | 'model'
  | 'system'
  | 'settings'
  | 'retry'
  | 'timeoutMs'
  | 'idleTimeoutMs'
  | 'cache'
  | 'clock'
  | 'extensions'
  | 'layers'
  | 'modelLayers'
  | 'attemptLayers'

/** They mean what they mean to an agent, but `cache` is off by default. */
export interface CallOptions extends Pick<AgentOptions, AgentOption> {
  /** Names the call for observers. */
  label?: string
  /** When it fires, the call rejects with its reason. */
  signal?: AbortSignal
}

export interface CallResult extends Result {
  /** Why the model stopped, which is not always why the run did. */
  stopReason: StopReason
}

export function assertOptions(options: CallOptions | undefined, helper: string): void {
  if (typeof options?.model !== 'function')
    throw new TypeError(`Call it as ${helper}(prompt, { model }), with a stage as the model`)
  if ('tools' in options && helper !== 'invoke')
    throw new TypeError(`${helper} takes no tools. Use agent, extract or invoke`)
}

/** Runs an agent that has no tools of its own. A failure rejects, with a HarnessError that has the whole usage. */
export async function callOnce(
  prompt: Prompt,
  { label, signal, ...options }: CallOptions,
  { layer, settings }: { layer?: Layer; settings?: Params },
): Promise<CallResult> {
  signal?.throwIfAborted()
  const modelLayers = [...(layer ? [layer] : []), ...(options.modelLayers ?? [])]
  const run = agent({ cache: false, ...options, tools: [], modelLayers }).run(prompt, {
    signal,
    settings: { ...settings, label },
  })
  let stopReason: StopReason | undefined
  for await (const frame of run) if (frame.type === 'STEP') stopReason = frame.content.reason
  const result = await run
  signal?.throwIfAborted()
  if (result.error) throw new HarnessError({ ...result.error, usage: result.usage })
  if (result.reason === 'aborted') throw noAnswer(result)
  return { ...result, stopReason: stopReason ?? result.reason }
}

/** For a run that did not fail and has no answer either, as after a refusal. */
export function noAnswer({ reason, detail, usage }: Result): HarnessError {
  const message = `The call ended with "${reason}", and gave no answer${detail ? `: ${detail}` : ''}`
  return new HarnessError({ message, source: 'call', kind: reason, retryable: false, usage })
}
