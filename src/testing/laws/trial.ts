/** One call of a stage, with both of its ends in the kit's hands. */
import { getEventListeners } from 'node:events'
import { childRun } from '../../core/scope.ts'
import type { Run } from '../../core/types.ts'
import { aborted } from '../../frames/errors.ts'
import { createFold } from '../../frames/fold.ts'
import { isFrame, isTerminal } from '../../frames/guards.ts'
import type { Frame, Frames } from '../../frames/types.ts'
import { closeQuietly, DONE, iteratorOf } from '../../streams/abortable.ts'
import { sleep } from '../../streams/clock.ts'
import { noop } from '../../streams/signals.ts'
import { isPiece } from '../../frames/pieces.ts'
import { runIn, type Scope } from '../resources.ts'
import { show } from '../show.ts'
import { LATE, STOP_MS, turns, within } from '../waiting.ts'
import { Hang, type Examiner } from './examiner.ts'

/** Gives the kit's frames, as an upstream stage under that signal would. */
export type Feed = (signal: AbortSignal | undefined) => Frames

export interface Subject extends Examiner {
  /** Whether it answers a request, or transforms what it reads. */
  answers: boolean
  call(feed: Feed, run: Run | undefined): Frames
}

export interface Setup {
  /** What upstream does after its frames, in place of ending. A stall lasts until its signal fires. */
  ending?: 'stall' | 'throw'
  /** Upstream takes a turn of the event loop for each frame, so that concurrent calls interleave. */
  isPaced?: boolean
  /** No run, as in a bare `pipe()`, or one whose signal has fired. */
  run?: 'none' | 'fired'
  /** Adds to the run, which by default has a signal alone. */
  extend?(run: Run): Run
  /** Makes what the stage is given from a frame of the input: a copy by default. */
  copy?(frame: Frame): Frame
}

export interface Upstream {
  /** The frames that the stage was given. */
  given: Frame[]
  /** How often it was asked for: more than once by a layer that repeats a call. */
  feeds: number
  state: 'unread' | 'open' | 'stalled' | 'failed' | 'ended' | 'closed'
}

export interface Trial {
  input: Frame[]
  output: Frame[]
  upstream: Upstream
  scope: Scope
  /** `'invalid'` is something that is not a frame. That, or what was thrown, is the `cause`. */
  state: 'open' | 'done' | 'threw' | 'invalid' | 'left'
  cause?: unknown
  /** How many frames it had read when it gave a terminal of its own, ahead of any from upstream. */
  endedAt?: number
  /** Reads until the output has `count` frames, or ends. */
  read(count?: number): Promise<void>
  /** Starts a read, or with `readsOn` one after another, fires the signal after `moment`, and reads to the end. */
  stop(moment?: () => Promise<unknown>, readsOn?: boolean): Promise<void>
  /** Returns early, as `break` does. */
  leave(): Promise<void>
  listeners(): number
}

const UPSTREAM_FAILURE = 'The upstream stage failed'

const MAX_FRAMES = 20_000

/** Whether it is a frame that a reader can fold. A bare END is one. */
function isSound(frame: Frame): boolean {
  try {
    createFold().add(frame)
    return frame.type === 'END' || (isFrame(frame) && (!isPiece(frame) || typeof frame.content.text === 'string'))
  } catch {
    return false
  }
}

function assertIterable(output: Frames): Frames {
  if (Symbol.asyncIterator in Object(output) || Symbol.iterator in Object(output)) return output
  const advice = typeof output === 'function' ? ' Give a layer to checkLayer, and call a factory first.' : ''
  throw new TypeError(`A stage returns an iterable of frames, not ${show(output)}.${advice}`)
}

function createFeed(input: Frame[], upstream: Upstream, setup: Setup): Feed {
  const { ending, isPaced, copy = structuredClone } = setup
  return (signal) => {
    let isOver = upstream.feeds++ > 0
    async function next(): Promise<IteratorResult<Frame>> {
      if (isPaced || isOver) await turns(1) // A stage that spins on a finished input must not freeze the process.
      if (isOver) return DONE
      const frame = input[upstream.given.length]
      upstream.state = frame ? 'open' : ending === 'stall' ? 'stalled' : ending === 'throw' ? 'failed' : 'ended'
      if (frame) return { value: upstream.given[upstream.given.push(copy(frame)) - 1]! }
      isOver = true
      if (ending === 'throw') throw new Error(UPSTREAM_FAILURE)
      if (ending !== 'stall') return DONE
      await sleep(Infinity, signal).catch(noop)
      upstream.state = 'ended'
      return { value: aborted(signal!) }
    }
    async function close(): Promise<IteratorResult<Frame>> {
      if (!isOver) upstream.state = 'closed'
      isOver = true
      return DONE
    }
    const iterator = { next, return: close, [Symbol.asyncIterator]: () => iterator }
    return iterator
  }
}

/** Calls the stage, and reads nothing yet. */
export function begin(subject: Subject, input: Frame[], setup: Setup = {}): Trial {
  const scope = subject.openScope()
  const controller = new AbortController()
  const upstream: Upstream = { given: [], feeds: 0, state: 'unread' }
  const { signal } = controller
  let iterator: AsyncIterator<Frame>

  const fire = (): void => runIn(scope, () => controller.abort())
  const fail = (cause: unknown): void => void Object.assign(trial, { state: 'threw', cause })

  async function readOne(): Promise<void> {
    try {
      const { done, value } = await runIn(scope, () => iterator.next())
      if (done) trial.state = 'done'
      else if (isSound(value)) {
        trial.output.push(value)
        if (isTerminal(value) && !upstream.given.some(isTerminal)) trial.endedAt ??= upstream.given.length
      } else {
        Object.assign(trial, { state: 'invalid', cause: value })
        runIn(scope, () => void closeQuietly(iterator))
      }
    } catch (thrown) {
      fail(thrown)
    }
  }

  function hang(law: 4 | 5 | 8, problem: string): Hang {
    fire()
    runIn(scope, () => void closeQuietly(iterator))
    return new Hang({ law, problem, input })
  }

  async function settle(pending: Promise<void>): Promise<void> {
    if ((await within(STOP_MS, pending)) !== LATE) return
    throw hang(4, `A read was still pending ${STOP_MS} ms after the signal fired.`)
  }

  async function read(count = Infinity): Promise<void> {
    while (trial.state === 'open' && trial.output.length < count) {
      if (trial.output.length >= MAX_FRAMES + input.length) {
        throw hang(
          signal.aborted ? 4 : 8,
          `It did not end: ${MAX_FRAMES} frames came, ending ${show(trial.output.at(-1))}`,
        )
      }
      const pending = readOne()
      if (signal.aborted) await settle(pending)
      else if ((await within(subject.timeoutMs, pending)) === LATE) {
        // Without a run the signal is not the stage's to hear, so only the silence can be held against it.
        if (setup.run !== 'none') await (fire(), settle(pending))
        throw hang(8, `No frame came for ${subject.timeoutMs} ms. If the stage is that slow, raise timeoutMs.`)
      }
    }
  }

  async function stop(moment?: () => Promise<unknown>, readsOn = false): Promise<void> {
    const reading = (async () => {
      while (trial.state === 'open') {
        await readOne()
        if (!readsOn || signal.aborted || trial.output.length >= MAX_FRAMES) return
      }
    })()
    if (moment) await moment()
    fire()
    await settle(reading)
    await read()
  }

  async function leave(): Promise<void> {
    if (trial.state !== 'open') return
    trial.state = 'left'
    const closing = runIn(scope, async () => iterator.return?.()).catch((thrown: unknown) => (trial.cause = thrown))
    if ((await within(subject.timeoutMs, closing)) !== LATE) return
    throw hang(5, `return() was still pending ${subject.timeoutMs} ms after the reader left.`)
  }

  const listeners = (): number => getEventListeners(signal, 'abort').length
  const trial: Trial = { input, output: [], upstream, scope, state: 'open', read, stop, leave, listeners }
  if (setup.run === 'fired') fire()
  try {
    const { context } = subject
    const plain = context === undefined ? { signal } : childRun(undefined, { signal, context })
    const run = setup.run === 'none' ? undefined : (setup.extend?.(plain) ?? plain)
    const output = runIn(scope, () => subject.call(createFeed(input, upstream, setup), run))
    iterator = runIn(scope, () => iteratorOf(assertIterable(output)))
  } catch (thrown) {
    fail(thrown)
  }
  return trial
}

/** Calls the stage, and reads to the end. */
export async function complete(subject: Subject, input: Frame[], setup?: Setup): Promise<Trial> {
  const trial = begin(subject, input, setup)
  await trial.read()
  return trial
}

/** Reads to the end, or leaves at a RESET: that answers a failure, and what follows may take long. */
export async function readToReset(trial: Trial): Promise<void> {
  while (trial.state === 'open' && trial.output.at(-1)?.type !== 'RESET') await trial.read(trial.output.length + 1)
  await trial.leave()
}
