import { createFold, type Result } from '../frames/fold.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { toFrames } from './compose.ts'
import { promptFrames, type Prompt } from './request.ts'
import { supervise } from './supervise.ts'
import type { Inbox, Stage } from './types.ts'

/** One run. It starts when it is first iterated (for frames) or awaited (for the result), and you may do both. */
export interface RunHandle<Outcome = Result> extends Frames, Promise<Outcome> {
  /** Adds words, a message or a PARAM before the next model call. False means that the run is already ending. */
  steer(input: Prompt): boolean
  /** Stops the run, settles what is in flight, and keeps what was done. */
  cancel(reason?: unknown): void
  /** Stops the run now. */
  abort(reason?: unknown): void
}

export interface StartOptions<Outcome = Result> {
  /** Cancels the run when it fires. */
  signal?: AbortSignal
  /** Turns the result into what awaiting the handle gives. */
  finish?(result: Result): Outcome | Promise<Outcome>
}

/** Runs any stage once, behind a handle. A throw inside becomes an ABORT frame that carries the error. */
export function start<Outcome = Result>(
  stage: Stage,
  prompt: Prompt,
  { signal, finish }: StartOptions<Outcome> = {},
): RunHandle<Outcome> {
  const request = toFrames(promptFrames(prompt))
  const fold = createFold()
  const waiting: Frame[] = []
  let accepting = true
  let stopping = false
  let hasReader = false
  let outcome: Promise<Outcome> | undefined
  let settle: (result: Result) => void
  const settled = new Promise<Result>((resolve) => (settle = resolve))

  const inbox: Inbox = {
    take(last) {
      accepting = !last || waiting.length > 0
      return waiting.splice(0)
    },
  }

  const frames = supervise((runSignal) => stage(request, { signal: runSignal, inbox }), {
    signal,
    catchErrors: true,
    onFrame(frame) {
      fold.add(frame)
      if (!isTerminal(frame)) return
      stopping = true
      if (!draining) settle(fold.result()) // Whoever iterates may never ask for what follows the terminal.
    },
    onClose() {
      stopping = true
      settle(fold.result())
    },
  })

  let draining = false
  async function drain(): Promise<Result> {
    await Promise.resolve() // An iteration that begins in the same tick takes the frames.
    if (!hasReader) {
      hasReader = draining = true
      while (!(await frames.next()).done);
    }
    return settled
  }

  const result = (): Promise<Outcome> => (outcome ??= drain().then(finish) as Promise<Outcome>)

  return {
    [Symbol.toStringTag]: 'RunHandle',
    [Symbol.asyncIterator]() {
      if (hasReader) throw new Error('This run already has a reader. To have several, use share().')
      hasReader = true
      return frames
    },
    // oxlint-disable-next-line unicorn/no-thenable -- awaiting the handle is its purpose
    then: (onResult, onError) => result().then(onResult, onError),
    catch: (onError) => result().catch(onError),
    finally: (onSettled) => result().finally(onSettled),
    steer(input) {
      if (!accepting || stopping || signal?.aborted) return false
      waiting.push(...promptFrames(input))
      return true
    },
    cancel(reason) {
      stopping = true
      frames.cancel(reason)
    },
    abort: frames.abort,
  }
}
