import type { ModelRequest, Prompt } from '../core/request.ts'
import type { WithContext } from '../core/types.ts'
import type { Result } from '../frames/fold.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { ErrorContent } from '../frames/types.ts'

/** The run that a hook is part of, with the `context` that it was given. */
export type HookContext<Context = unknown> = HookRun & WithContext<Context>

export interface HookRun {
  metadata: Record<string, unknown>
  session?: string
  signal: AbortSignal
  /** Adds a message before the next model call. False means that the run is already ending. */
  steer(input: Prompt): boolean
  cancel(reason?: string): void
}

/** What one model call gave. */
export type ModelReply = Pick<Result, 'text' | 'reasoning' | 'toolCalls' | 'usage' | 'reason'>

/** A reply, or the parts of one that change. A string is its text. */
export type ReplyChange = string | { text?: string; toolCalls?: ToolCall[] }

/** What a tool call gave. */
export type ToolAnswer = { output: unknown; isError?: boolean }

/** A hook that returns nothing changes nothing. */
export type Hook<Seen, Change, Context = unknown> = (
  seen: Seen,
  context: HookContext<Context>,
) => Change | void | Promise<Change | void>

export interface Hooks<Context = any> {
  /** The new input of a run, before it is stored. */
  beforeTurn?: Hook<ModelRequest, ModelRequest, Context>
  /** The whole conversation, once the history is loaded. A change is seen by the model and is not stored. */
  beforeContext?: Hook<ModelRequest, ModelRequest, Context>
  /** Each request to the model. A reply takes the place of the call. */
  beforeLLM?: Hook<ModelRequest, ModelRequest | ReplyChange, Context>
  /** Each reply, after it has streamed. A change retracts it with a RESET. */
  afterLLM?: Hook<ModelReply, ReplyChange, Context>
  /** Each call. An `output` takes the place of running the tool. */
  beforeTool?: Hook<ToolCall, { input: unknown } | ToolAnswer, Context>
  afterTool?: Hook<ToolCall & ToolAnswer, ToolAnswer, Context>
  /** The text of a reply that has no calls. Replies are held back for it, so they do not stream. */
  beforeResponse?: Hook<string, string, Context>
  /** The result, on every way out of a run that began. */
  afterTurn?: Hook<Result, unknown, Context>
  /** The error that is ending the run. A string becomes the answer in its place. */
  onError?: Hook<ErrorContent, string, Context>
}
