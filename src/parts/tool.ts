import type { ModelRequest } from '../core/request.ts'
import type { Run, WithContext } from '../core/types.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { Decision, PendingCall, ToolSpec } from '../frames/params.ts'
import type { Frame } from '../frames/types.ts'

/** What a call gets beside its input. `context` is the run's: your own object, which the model never sees. */
export type ToolContext<Context = unknown> = CallContext<Context> & WithContext<Context>

export interface CallContext<Context = unknown> {
  /** Fires on cancel, and at the call's deadline. */
  signal: AbortSignal
  /** The call's id. It stays the same when the call resumes, so it serves as an idempotency key. */
  id: string
  /** The request that the model was answering. The run's metadata is in `request.params`. */
  request: ModelRequest
  /** The run that the call is part of, for layers. Use `signal` above, which is the call's own. */
  run?: Run<Context>
  /** Sends an EVENT to the run's reader. It waits while the reader is behind. */
  emit(frame: Frame<'EVENT'>): Promise<void>
  /** How this call was left, when it is being resumed. */
  resumed?: PendingCall
  /** The decisions about this call, and those about calls inside it (their `path` starts with its id). */
  decisions: Decision[]
  /** From a permissions layer: false for a file whose contents a rule keeps from the model. */
  mayRead?(place: Omit<TouchedPath, 'access'>): Promise<boolean>
}

export interface ToolBehaviour<Input, Context = unknown> {
  /**
   * Returns a string, any JSON value, content blocks, or an `outcome()`.
   * As an async generator, each value that it yields is a `progress` EVENT, and the last is the result.
   */
  execute?(input: Input, context: ToolContext<Context>): unknown
  /** The caller runs it: the run ends with the call pending, and goes on when it is given the result. */
  external?: boolean
  needsApproval?: boolean | { ask(input: Input, context: ToolContext<Context>): boolean | Promise<boolean> }['ask']
  /** Overrides the deadline for calls of this tool. */
  timeoutMs?: number
  /** Safe to run again with the same id when a worker died in the middle of it. */
  idempotent?: boolean
  /** What the tool says of itself, for permission rules and for people. The model does not see it. */
  annotations?: ToolAnnotations
  /** The bash command line that a call runs, and the directory that it starts in, for permission rules. */
  commandLine?(input: Input): { line: string; cwd?: string }
  /** The paths that a call with this validated input would touch. It rejects for one that the tool would refuse. */
  paths?(input: Input): Promise<TouchedPath[]>
  /** What a call with this validated input would change now. It changes nothing, and rejects as the call would. */
  preview?(input: Input): Promise<FileChange[]>
}

export interface TouchedPath {
  /** Relative to the tool's root, which is `''`, with `/` between segments and no `.` or `..`. */
  path: string
  /** The same place on disk. Absent for files that are kept elsewhere. */
  absolutePath?: string
  access: 'read' | 'write'
  /** It is a directory, and the call reads what is in it. */
  isDirectory?: boolean
  /** Of such a directory, the call leaves out all that `context.mayRead` refuses. */
  isFiltered?: boolean
}

export interface FileChange extends Pick<TouchedPath, 'path' | 'absolutePath'> {
  /** Null for a file that is made. */
  oldText: string | null
  /** Null for a file that is deleted. */
  newText: string | null
}

/** Hints in the words of MCP. They are only as true as their author. */
export interface ToolAnnotations {
  title?: string
  readOnlyHint?: boolean
  destructiveHint?: boolean
  idempotentHint?: boolean
  openWorldHint?: boolean
}

export type Validation<Value> = { value: Value; problems?: undefined } | { problems: string[] }

export interface Tool<Input = unknown, Context = any> extends ToolSpec, ToolBehaviour<Input, Context> {
  validate(input: unknown): Promise<Validation<Input>>
}

/** How a call came out. `error` is what was thrown, for observers; it never reaches a frame. */
export type ToolOutcome =
  | { output: unknown; isError?: boolean; error?: unknown; pending?: undefined }
  | { pending: Pick<PendingCall, 'awaiting' | 'children' | 'state'> }

/** Runs one call. `tool` is absent when the model named one that does not exist, or that it was not offered. */
export type ToolHandler<Context = any> = (
  call: ToolCall,
  context: CallContext<Context> & { context?: Context; tool?: Tool },
) => Promise<ToolOutcome>

/** Goes around every call: to observe, change, skip or journal it. */
export type ToolLayer<Context = any> = ((next: ToolHandler<Context>) => ToolHandler<Context>) & { judge?: CallJudge }

/** A layer's answer for a call that passes no layer, since the model runs it and only asks for permission. */
export type CallJudge = (call: RemoteCall) => Promise<'allow' | 'ask' | 'deny'>

/** What a model that runs its own tools says of a call. */
export interface RemoteCall extends Pick<ToolCall, 'name' | 'input'> {
  cwd: string
  isReadOnly: boolean
  /** Its bash command line, or null for a command that it does not show. */
  command?: string | null
  /** Absolute, or relative to `cwd`. */
  paths: string[]
}
