import type { TextBlock, ToolCall } from './messages.ts'
import type { Frame } from './types.ts'

export type JsonSchema = Record<string, unknown>

/** What a model is told about a tool. */
export interface ToolSpec {
  name: string
  description?: string
  inputSchema: JsonSchema
  /** Asks the provider to hold the model's arguments to the schema. */
  strict?: boolean
  /** Keeps the tool out of the prompt until the model finds it by a search. */
  deferLoading?: boolean
  /** The provider's own definition, sent in place of the description and the schema where there is one. */
  native?: NativeDefinitions
  /** The provider runs it. It is left out, with a warning, where `native` has no definition for the protocol. */
  hosted?: boolean
}

/** A tool as each protocol writes it in its `tools`. For `chat` it is fields of the body, and for `aiSdk` `{ id, args }`. */
export type NativeDefinitions = Partial<
  Record<'anthropic' | 'chat' | 'responses' | 'gemini' | 'aiSdk', Record<string, unknown>>
>

/** A call that a run left open, for its caller to settle. */
export interface PendingCall extends ToolCall {
  awaiting: 'result' | 'approval'
  /** The calls inside a sub-agent that this call is waiting for. */
  children?: PendingCall[]
  /** Plain data that the tool gets back when the call resumes. */
  state?: unknown
}

/** An answer to a request for approval. It holds only for this id, tool and input. */
export interface Decision extends ToolCall {
  approved: boolean
  reason?: string
  /** Asks a permissions layer to allow such calls for the rest of the session. */
  always?: boolean
  /** The ids of the sub-agent calls that lead to this one, outermost first. */
  path?: string[]
}

/** A place in a session: just before or just after the message, or the reply, that has this id. */
export type SessionPoint = { before: string; after?: undefined } | { after: string; before?: undefined }

/** How one run is stored in its session. Only `history` reads it, and no stage inside gets it. */
export interface SessionTurn {
  /** The id of the request's last user message: a random one by default. One that the conversation has is refused. */
  messageId?: string
  /** Marks each message that the run adds after its input. A run that goes on with a reply can give the same again. */
  replyId?: string
  /** Takes back all that follows this point, in the same write as the run's input. */
  rewind?: SessionPoint
}

/** The settings that PARAM frames carry. Stages may add keys of their own; values are plain data. */
export interface Params {
  system?: string | TextBlock[]
  /** Follows an agent's system prompt, outside its cached part. */
  systemSuffix?: string
  tools?: ToolSpec[]
  toolChoice?: 'auto' | 'none' | 'required' | { name: string }
  maxTokens?: number
  temperature?: number
  /** Samples from the likeliest tokens whose probabilities add up to this, from 0 to 1. */
  topP?: number
  /** Samples from this many of the likeliest tokens. */
  topK?: number
  /** Asks for sampling that repeats, as far as the provider can. */
  seed?: number
  presencePenalty?: number
  frequencyPenalty?: number
  /** `false` allows one tool call in a reply. */
  parallelToolCalls?: boolean
  /** The provider's own name for a tier, such as `flex` or `standard_only`. */
  serviceTier?: string
  /** Requests with the same key share the provider's prompt cache. */
  cacheKey?: string
  /** How long the entries at cache marks live, in the provider's words, such as `1h`. */
  cacheTtl?: string
  /** Sends cache marks to OpenAI as explicit breakpoints, in place of its automatic ones. */
  cacheBreakpoints?: boolean
  /** Asks for each token's log probability. A number also asks for that many of the likeliest tokens at each place. */
  logprobs?: boolean | number
  stopSequences?: string[]
  /** `false` turns thinking off. */
  reasoning?: false | { effort?: 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max'; budgetTokens?: number }
  /** Asks for JSON in the provider's native structured mode. */
  outputSchema?: { name: string; schema: JsonSchema }
  /** Extra fields for the request body, by provider name. */
  providerOptions?: Record<string, Record<string, unknown>>
  maxIterations?: number
  session?: string
  /** Asks `compaction` for a summary now, in place of an answer. */
  compact?: boolean
  sessionTurn?: SessionTurn
  /** The caller's own facts about the run. Tools, layers and sub-agents see them; models do not. */
  metadata?: Record<string, unknown>
  /** Names a model call for observers. */
  label?: string
  /** The calls that an earlier run left open, to resume them. */
  pending?: PendingCall[]
  decisions?: Decision[]
  /** The request's frames of types that were declared `inRequest`. They follow its messages. */
  frames?: Frame[]
  [key: string]: unknown
}

/** What the adapters ask for when a request does not say. */
export const DEFAULT_MAX_TOKENS = 16_384

/** A system prompt as blocks. An empty one has none. */
export function systemBlocks(system: Params['system']): TextBlock[] {
  if (!system) return []
  return typeof system === 'string' ? [{ type: 'text', text: system }] : system
}

/** Any other setting, such as `providerOptions` or `metadata`, may hold a key. */
export const SHOWN_PARAMS = new Set([
  'system',
  'tools',
  'toolChoice',
  'maxTokens',
  'temperature',
  'topP',
  'topK',
  'seed',
  'presencePenalty',
  'frequencyPenalty',
  'parallelToolCalls',
  'serviceTier',
  'logprobs',
  'stopSequences',
  'reasoning',
  'outputSchema',
])

/** Whether a trace or a recording may hold this setting. */
export function isKeptSetting(key: string): boolean {
  return SHOWN_PARAMS.has(key) || key === 'systemSuffix'
}

export function keptSettings(params: Params): Params {
  return Object.fromEntries(Object.entries(params).filter(([key]) => isKeptSetting(key)))
}
