import type { ModelFacts } from '../core/model-info.ts'
import type { ModelRequest } from '../core/request.ts'
import type { MediaBlock } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import type { OptionalSetting } from './facts/optional.ts'

export type Protocol = 'anthropic' | 'chat' | 'responses' | 'gemini'

/** A protocol, or the AI SDK's specification. */
export type WireName = Protocol | 'aiSdk'

/** A request body, or a part of one. */
export type Fields = Record<string, unknown>

export type ReasoningSetting = NonNullable<Params['reasoning']>

export interface MediaRule {
  /** The media types that it takes as base64. */
  types: RegExp
  /** Whether it fetches a URL. */
  url?: boolean
  /** Whether it takes the id of a file that was uploaded to it. */
  fileId?: boolean
  maxBytes?: number
}

/** The attachments that a provider takes. Text documents need no rule: they can always go as text. */
export type MediaRules = Partial<Record<MediaBlock['type'], MediaRule>>

/** All that sets one provider apart from another. What is left out follows the protocol. */
export interface Provider {
  name: string
  protocol: Protocol
  /** The protocol to speak at any URL but its own. */
  proxyProtocol?: Protocol
  baseURL?: string
  /** The environment variable that overrides `baseURL`. */
  baseURLEnv?: string
  /** The environment variables that may hold its key. */
  apiKeyEnv?: string[]
  /** It also works without a key. */
  keyless?: boolean
  media?: MediaRules
  /** The call ids that it takes from another provider. Any other becomes nine letters and digits. */
  callIds?: RegExp
  /** What its protocol has a place for and it does not take: settings by name, `strict` and `native` on a tool. */
  lacks?: readonly (OptionalSetting | 'strict' | 'native')[]
  /** What holds for all of its models. */
  facts?: ModelFacts
  /** `false` when it has no native mode for `outputSchema`. */
  structuredOutput?: boolean
  contextWindowSize?(model: string): number | undefined
  /** Chat: the body fields for the `reasoning` setting, which is already the nearest that the model takes. */
  reasoning?(setting: ReasoningSetting, model: string, facts?: ModelFacts): Fields
  /** Chat: `max_completion_tokens` by default. */
  maxTokensField?: string
  /** Chat: it passes cache marks on. */
  cacheMarks?: boolean
  /** Chat: it counts reasoning in `total_tokens` and nowhere else. */
  reasoningOnlyInTotal?: boolean
  /** The last word on a request body, before `providerOptions`. A field that is `undefined` is not sent. */
  editBody?(body: Fields, model: string): Fields
}

export interface ModelSettings {
  /** Defaults for every request. A request's own settings go over them. */
  settings?: Params
  /** What you know of the model. It goes over what the service reports and what the built-in table says. */
  facts?: ModelFacts
  /** Short for `facts: { contextWindowSize }`. */
  contextWindowSize?: number
  /** Joins the adjacent pieces of one network read into one frame. On by default. */
  joinPieces?: boolean
  /** The most characters in one reply: 64 Mi by default. */
  maxReplySize?: number
}

export interface ModelOptions extends ModelSettings {
  model: string
  /** Read from the provider's environment variable by default. */
  apiKey?: string
  baseURL?: string
  fetch?: (input: string | URL | Request, init?: RequestInit) => Promise<Response>
  headers?: Record<string, string>
  /** Whose server this is: a registered name, or a description. By default the URL decides. */
  provider?: string | Provider
  /** The most characters in one server-sent event: 16 Mi by default. */
  maxEventSize?: number
}

/** A repaired request, for a protocol to translate. */
export interface WireRequest extends ModelRequest {
  /** Stands for the start of the conversation. Its items go as they are, before those of `messages`. */
  earlier?: { items: object[]; cacheMarks: number }
}
