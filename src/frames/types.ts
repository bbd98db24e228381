import type { ReplyExtras } from './extras.ts'
import type { Message, Reasoning, ToolCall } from './messages.ts'
import type { PendingCall } from './params.ts'
import type { Usage } from './usage.ts'

export const FrameType = {
  TEXT: 'TEXT',
  TOOL: 'TOOL',
  PARAM: 'PARAM',
  ERROR: 'ERROR',
  END: 'END',
  CANCEL: 'CANCEL',
  ABORT: 'ABORT',
  REASONING: 'REASONING',
  MESSAGE: 'MESSAGE',
  STEP: 'STEP',
  RESET: 'RESET',
  STATE: 'STATE',
  EVENT: 'EVENT',
  AUDIO: 'AUDIO',
} as const

/** The built-in types, and those that a program has added with `declareFrame`. */
export type FrameType = keyof FrameContent

/** Stages may add reasons of their own. A loop stops at any that it does not know. */
export type StopReason =
  'end' | 'tool_use' | 'max_tokens' | 'refusal' | 'pause' | 'max_iterations' | 'aborted' | 'error' | (string & {})

export type ErrorKind =
  | 'auth'
  | 'rate_limit'
  | 'quota'
  | 'overloaded'
  | 'context_overflow'
  | 'invalid_request'
  | 'not_found'
  | 'server'
  | 'network'
  | 'timeout'
  | 'truncated'
  | (string & {})

/** What a service held against a request. docs/providers.md says what each means. */
export type RefusalCause =
  | 'context'
  | 'output_cap'
  | 'allowance'
  | 'request_size'
  | 'turn_order'
  | 'tool_pairing'
  | 'template'
  | 'system_prompt'
  | 'reasoning'
  | 'attachment'
  | 'attachment_count'
  | 'schema'
  | 'output_schema'
  | 'tools'
  | 'tool_choice'
  | 'setting'
  | (string & {})

export interface Refusal {
  cause: RefusalCause
  /** The bound that the service named: tokens, or for `attachment_count` a number of attachments. */
  limit?: number
  /** The context window, where `limit` is the room that this prompt leaves in it. */
  window?: number
}

export interface ErrorContent {
  message: string
  /** The provider or stage that failed. */
  source: string
  kind?: ErrorKind
  retryable?: boolean
  status?: number
  retryAfterMs?: number
  /** Set by the layer that gave up retrying, so that no layer outside it starts again. */
  attempts?: number
  /** Why a service refused the request, where that is known. The same request would be refused again. */
  refusal?: Refusal
  cause?: ErrorContent
  usage?: Usage
}

export interface ToolResult {
  id: string
  name: string
  /** All of the output: a string, any JSON value, or content blocks. */
  output: unknown
  isError?: boolean
  /** How much of the output the model sees, where that is not the default. */
  maxBytes?: number
  /** The call's arguments. Only the result of a resumed call has them, since an earlier run has its call frame. */
  input?: unknown
}

export interface LifecycleState {
  iteration: number
  running: boolean
  aborted: boolean
  completed: boolean
  maxIterations: number
}

/** The content of each frame type. Wherever `usage` appears it is new, so a reader adds it up. */
export interface FrameContent {
  TEXT: { text: string }
  REASONING: Reasoning
  /** A piece of sound, with `data` in base64. Going in it is the user's speech. Coming out, no message keeps it. */
  AUDIO: { data: string; mediaType: string }
  TOOL:
    | { phase: 'input'; id: string; name: string; text: string }
    | ({ phase: 'call' } & ToolCall)
    | ({ phase: 'result' } & ToolResult)
  MESSAGE: Message
  PARAM: { key: string; value: unknown }
  /** One model call is complete, and what it produced is final. */
  STEP: {
    reason: StopReason
    usage?: Usage
    model?: string
    provider?: string
    refusal?: string
    responseId?: string
  } & Pick<ReplyExtras, 'logprobs'>
  /** Retracts the model's output since the last STEP. */
  RESET: { reason?: string; error?: ErrorContent; attempt?: number; delayMs?: number; usage?: Usage }
  /** `detail` says why in words; `output` is a structured answer. */
  END: { reason: StopReason; detail?: string; pending?: PendingCall[]; output?: unknown; usage?: Usage }
  ERROR: ErrorContent
  CANCEL: { reason?: string }
  ABORT: { reason?: string; error?: ErrorContent; usage?: Usage }
  STATE: LifecycleState & { name?: string }
  /**
   * A fact for observers, such as progress or a sub-agent's frame. Only those of `ReplyEventData` join a message.
   * A server keeps a `private` one from its clients, and a web chat keeps a `lasting` one in its history.
   */
  EVENT: { name: string; data?: unknown; usage?: Usage; private?: true; lasting?: { id?: string } }
}

/** `Frame` is any frame, and `Frame<'TEXT'>` one of that type. */
export type Frame<Type extends FrameType = FrameType> = {
  [T in Type]: { type: T; content: FrameContent[T] }
}[Type]

export type Terminal = Frame<'END' | 'ERROR' | 'ABORT'>

export type Frames = AsyncIterable<Frame>

/** What a stage reads: a stream, or frames that are already at hand. */
export type FrameInput = Frames | Iterable<Frame>
