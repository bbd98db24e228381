import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import type { ModelInfo } from './model-info.ts'

/** Steering and PARAM frames that arrived while a run was under way. */
export interface Inbox {
  /** Takes what is waiting. `last` says that the run ends if nothing is, so that later senders can be told. */
  take(last: boolean): Frame[] | Promise<Frame[]>
}

/** What a stage gets from the run that it is part of. Pass it on, as `{ ...run, signal }` with your own signal. */
export interface Run {
  signal: AbortSignal
  /** Asked before each model call. It counts the call, or says no. */
  gate?: () => boolean
  inbox?: Inbox
  /** Tells an idle timeout of progress that makes no frame, such as a provider's ping. */
  keepAlive?: () => void
}

// Declared as a method, so that a transform of async iterables alone is a stage too.
type StageFunction = { call(input: FrameInput, run?: Run): Frames }['call']

/** One call is one exchange: a finite request in, frames out. */
export type Stage = StageFunction & { readonly info?: ModelInfo }

/** For what must repeat, skip or see both directions. */
export type Layer = (inner: Stage) => Stage
