import type { MediaBlock } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'

/** A level of the `reasoning` setting. */
export type Effort = NonNullable<Exclude<Params['reasoning'], false | undefined>['effort']>

/** What a model takes. A fact that is left out is unknown, and the model is then sent what was asked for. */
export interface ModelFacts {
  /** In tokens, for the prompt and the reply together. */
  contextWindowSize?: number
  /** The highest `maxTokens` that it takes. */
  maxOutputTokens?: number
  /** Whether it thinks: never, when asked to, unless told not to, or always. */
  thinking?: 'never' | 'optional' | 'default' | 'always'
  /** The efforts that it takes. An empty list means that it takes none. */
  efforts?: readonly Effort[]
  /** Whether it takes `budgetTokens`. */
  thinkingBudget?: boolean
  /** How its thinking is turned off, where that is not the protocol's usual way. */
  thinkingSwitch?: 'between_tools' | 'enable_thinking'
  /** Its reasoning is refused once the system prompt, the tools or an earlier message has changed. */
  boundThinking?: boolean
  /** Whether it takes a `toolChoice` that forces a call. */
  forcedToolChoice?: boolean | 'without_thinking'
  /** `false` when it obeys `'required'` but not the name of a tool. */
  namedToolChoice?: boolean
  /** Whether it takes a `temperature`. */
  temperature?: boolean | 'without_thinking'
  /** Whether it goes on from an assistant message that ends the request. */
  prefill?: boolean
  /** The attachments that it reads. Text documents are not counted: every model reads them. */
  modalities?: readonly MediaBlock['type'][]
  /** The protocol that it needs for tools and reasoning together, at whatever URL. */
  protocol?: 'anthropic' | 'chat' | 'responses'
  /** What it asks of a schema beyond the usual: plain names for parameters, no references, or what a grammar can hold. */
  schemas?: 'plain_names' | 'inline' | 'grammar'
  /** Whether it takes the `outputSchema` setting. */
  structuredOutput?: boolean
  /** It cannot call a tool in a request that has an `outputSchema`. */
  outputSchemaExcludesTools?: boolean
  /** The server enforces an `outputSchema`, but does not show it to the model. */
  outputSchemaHidden?: boolean
  /** The provider has a tool search of its own, and is sent the tools with `deferLoading` for it. */
  toolSearch?: boolean
  /** It takes OpenAI's explicit cache breakpoints. */
  cacheBreakpoints?: boolean
  /** It takes hosted tools or functions in one request, but not both. */
  hostedExcludesTools?: boolean
  /** It refuses a call of the present turn that comes back without its signature. */
  signedCalls?: boolean
  /** The server cuts a prompt that is too long, and does not say so. */
  cutsPrompt?: boolean
  /** It runs on a server of the user's own, such as Ollama or llama-server. */
  local?: boolean
}

/** Which model a stage calls, and what is known of it without asking. `wrap` and `chain` carry it outward. */
export interface ModelInfo extends ModelFacts {
  provider: string
  model: string
  /** What the model uses for a request that does not say. */
  settings?: Pick<Params, 'maxTokens' | 'reasoning'>
  /**
   * The facts, with what the service reports of this model. It asks once and waits at most 2 seconds. It never
   * rejects: after a failure or a cancel it gives what was known. It is absent where a service reports nothing.
   */
  lookUp?: (signal?: AbortSignal) => Promise<ModelFacts>
}
