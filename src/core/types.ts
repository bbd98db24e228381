import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import type { ModelInfo } from './model-info.ts'
import type { Scope } from './scope.ts'

/** Steering and PARAM frames that arrived while a run was under way. */
export interface Inbox {
  /** Takes what is waiting. `last` says that the run ends if nothing is, so that later senders can be told. */
  take(last: boolean): Frame[] | Promise<Frame[]>
  /** Calls back whenever something arrives, until the function that it returns is called. */
  watch?(onArrival: () => void): () => void
}

/** What a stage gets from the run that it is part of. Pass it on, as `{ ...run, signal }` with your own signal. */
export interface Run<Context = unknown> {
  signal: AbortSignal
  /** The run's identity and state. Only a run that was written by hand, as `{ signal }`, has none. */
  scope?: Scope<Context>
  /** Asked before each model call. It counts the call, or says no. */
  gate?: () => boolean
  inbox?: Inbox
  /** Tells an idle timeout of progress that makes no frame, such as a provider's ping. */
  keepAlive?: () => void
}

/** The `context` that a run was given. It is optional only where its type allows `undefined`. */
export type WithContext<Context> = undefined extends Context ? { context?: Context } : { context: Context }

/** A run that has a scope. */
export type ScopedRun<Context = unknown> = Run<Context> & { scope: Scope<Context> }

/** One call is one exchange: a finite request in, frames out. One that names no `Context` fits a run of any. */
export type Stage<Context = any> = {
  // Declared as a method, so that a transform of async iterables alone is a stage too.
  call(input: FrameInput, run?: Run<Context>): Frames
}['call'] & {
  readonly info?: ModelInfo
  /** False on a stage that never takes steering, such as a bare model. Its handle's `steer()` then says false. */
  readonly takesSteering?: boolean
}

/** For what must repeat, skip or see both directions. */
export type Layer<Context = any> = (inner: Stage<Context>) => Stage<Context>
