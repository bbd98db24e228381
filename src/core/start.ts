import { crashed, describeError } from '../frames/errors.ts'
import { createFold, type Result } from '../frames/fold.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frames, LifecycleState } from '../frames/types.ts'
import { onAbort } from '../streams/signals.ts'
import { assertFunction } from './checks.ts'
import { toFrames } from './compose.ts'
import { openExchange } from './exchange.ts'
import { createOwner, type OwnerOptions } from './owner.ts'
import { promptFrames, type Prompt } from './request.ts'
import { childRun } from './scope.ts'
import { steerable } from './steerable.ts'
import type { Run, Stage } from './types.ts'

export interface RunControls {
  /** Adds words, a message or a PARAM before the next model call. False means that the run cannot take it. */
  steer(input: Prompt): boolean
  /** Stops the run, settles what is in flight, and keeps what was done. */
  cancel(reason?: unknown): void
  /** Stops the run now. */
  abort(reason?: unknown): void
}

/** One run. It starts when it is first iterated (for frames) or awaited (for the result), and you may do both. */
export interface RunHandle<Outcome = Result> extends RunControls, Frames, Promise<Outcome> {
  /** The id in the run's scope. */
  readonly id: string
  /** How many model calls the run has made, its cap, and whether it is running or was stopped. */
  getState(): LifecycleState
}

export interface StartOptions<Outcome = Result, Context = unknown> extends OwnerOptions {
  /** Cancels the run when it fires. */
  signal?: AbortSignal
  /** Your own object, which stages, tools and hooks find in the run's scope. */
  context?: Context
  /** The run that this one is a child of. It stops with that run, and has its context by default. */
  parent?: Run<Context>
  /** Turns the result into what awaiting the handle gives. */
  finish?(result: Result): Outcome | Promise<Outcome>
  /** Called once when the run is over, however it ended. */
  onClose?(): void
}

/**
 * Runs any stage once, under a lifecycle and behind a handle. A throw inside becomes an ABORT frame that carries the
 * error. With no `maxIterations`, each loop inside has its own cap.
 *
 * @example
 * const { text } = await start(loop(model), 'Hello', { context: { user } })
 */
export function start<Outcome = Result, Context = unknown>(
  stage: Stage<Context>,
  prompt: Prompt,
  options: StartOptions<Outcome, Context> = {},
): RunHandle<Outcome> {
  assertFunction(stage, 'start: the stage')
  const { signal, context, parent, finish, onClose } = options
  const given = promptFrames(prompt)
  const request = toFrames(given)
  const owner = createOwner(options, { onFailure: (thrown) => frames.end(crashed(thrown)) })
  given.forEach(owner.seeInput)
  const run = owner.own(openExchange(childRun(parent, { signal, context }), given))
  const fold = createFold()
  let reader: 'caller' | 'drain' | undefined
  let outcome: Promise<Outcome> | undefined
  let settle: (result: Result) => void
  const settled = new Promise<Result>((resolve) => (settle = resolve))

  function open(own: Run<Context>): Frames {
    owner.beginExchange()
    onAbort(own.signal, () => owner.getState().running && owner.markAborted(describeError(own.signal.reason)))
    return stage(request, own)
  }

  const frames = steerable(open, run, {
    catchErrors: true,
    onFrame(frame) {
      fold.add(frame)
      owner.seeOutput(frame)
      if (frame.type === 'ABORT') owner.markAborted(frame.content?.reason ?? 'aborted')
      // A caller who iterates may never ask for what follows the terminal.
      if (isTerminal(frame) && reader !== 'drain') settle(fold.result())
    },
    onClose() {
      owner.markIdle()
      onClose?.()
      settle(fold.result())
    },
  })

  function steer(input: Prompt): boolean {
    const steering = promptFrames(input)
    if (stage.takesSteering === false) return false
    steering.forEach(owner.seeInput)
    return frames.steer(steering)
  }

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
    id: run.scope.id,
    getState: owner.getState,
    steer,
    cancel: frames.cancel,
    abort: frames.abort,
  }
}
