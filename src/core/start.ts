import { createFold, type Result } from '../frames/fold.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frames } from '../frames/types.ts'
import { toFrames } from './compose.ts'
import { promptFrames, type Prompt } from './request.ts'
import { steerable } from './steerable.ts'
import type { Stage } from './types.ts'

export interface RunControls {
  /** Adds words, a message or a PARAM before the next model call. False means that the run is already ending. */
  steer(input: Prompt): boolean
  /** Stops the run, settles what is in flight, and keeps what was done. */
  cancel(reason?: unknown): void
  /** Stops the run now. */
  abort(reason?: unknown): void
}

/** One run. It starts when it is first iterated (for frames) or awaited (for the result), and you may do both. */
export interface RunHandle<Outcome = Result> extends RunControls, Frames, Promise<Outcome> {}

export interface StartOptions<Outcome = Result> {
  /** Cancels the run when it fires. */
  signal?: AbortSignal
  /** Turns the result into what awaiting the handle gives. */
  finish?(result: Result): Outcome | Promise<Outcome>
  /** Called once when the run is over, however it ended. */
  onClose?(): void
}

/** Runs any stage once, behind a handle. A throw inside becomes an ABORT frame that carries the error. */
export function start<Outcome = Result>(
  stage: Stage,
  prompt: Prompt,
  { signal, finish, onClose }: StartOptions<Outcome> = {},
): RunHandle<Outcome> {
  const request = toFrames(promptFrames(prompt))
  const fold = createFold()
  let reader: 'caller' | 'drain' | undefined
  let outcome: Promise<Outcome> | undefined
  let settle: (result: Result) => void
  const settled = new Promise<Result>((resolve) => (settle = resolve))

  const frames = steerable(
    (run) => stage(request, run),
    { signal },
    {
      catchErrors: true,
      onFrame(frame) {
        fold.add(frame)
        // A caller who iterates may never ask for what follows the terminal.
        if (isTerminal(frame) && reader !== 'drain') settle(fold.result())
      },
      onClose() {
        onClose?.()
        settle(fold.result())
      },
    },
  )

  async function drain(): Promise<Result> {
    await Promise.resolve() // An iteration that begins in the same tick takes the frames.
    if (!reader) {
      reader = 'drain'
      while (!(await frames.next()).done);
    }
    return settled
  }

  const result = (): Promise<Outcome> => (outcome ??= drain().then(finish) as Promise<Outcome>)

  return {
    [Symbol.toStringTag]: 'RunHandle',
    [Symbol.asyncIterator]() {
      if (reader) throw new Error('This run already has a reader. To have several, use share().')
      reader = 'caller'
      return frames
    },
    // oxlint-disable-next-line unicorn/no-thenable -- awaiting the handle is its purpose
    then: (onResult, onError) => result().then(onResult, onError),
    catch: (onError) => result().catch(onError),
    finally: (onSettled) => result().finally(onSettled),
    steer: frames.steer,
    cancel: frames.cancel,
    abort: frames.abort,
  }
}
