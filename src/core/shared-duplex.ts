/** One long-lived duplex as a stage for many exchanges. */
import PQueue from 'p-queue'
import { createHarnessErrorFrame, HarnessError, truncated } from '../frames/errors.ts'
import { abort, cancel, end, param } from '../frames/factories.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import { abortable, closeQuietly, iteratorOf } from '../streams/abortable.ts'
import { createBoundedPushable, type BoundedPushable } from '../streams/bounded-pushable.ts'
import { sleep, systemClock, type Clock } from '../streams/clock.ts'
import { noop, onAbort, raceSignal } from '../streams/signals.ts'
import { assertPositive } from './checks.ts'
import { connect, framesOf, joinCaller, toDuplexLike, type AnyDuplex } from './foreign.ts'
import { createPeerSteering, type PeerSteering } from './peer-steering.ts'
import type { Port } from './ports.ts'
import { withUntaken } from './steerable.ts'
import { superviseRun } from './supervise.ts'
import type { Run, Stage } from './types.ts'

export interface SharedDuplexOptions {
  /**
   * The duplex takes messages in the middle of an exchange, and gives back each that it takes as a MESSAGE frame.
   * By default its sink says so, as those of `duplex()` and `remote()` do.
   */
  steering?: boolean
  /** How long a kept duplex has to end a reply that nobody wants: 10 seconds by default. Then it is closed. */
  drainMs?: number
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

interface Line {
  port: Port
  frames: AsyncIterator<Frame>
  /** The read that waits between exchanges, and so sees when the peer hangs up. */
  idle?: Promise<IteratorResult<Frame>>
  /** The keys of the last request's settings. */
  keys: string[]
}

/** `open` gives nothing when there can be no other duplex. */
export function sharedDuplex(
  open: (run: Run) => AnyDuplex | Promise<AnyDuplex> | undefined,
  { steering: takesSteering, drainMs = 10_000, clock = systemClock }: SharedDuplexOptions,
): Stage & { close(): void } {
  assertPositive(drainMs, 'fromDuplex: drainMs')
  const turns = new PQueue({ concurrency: 1 })
  let line: Promise<Line> | undefined
  /** Fires, with the failure as its reason, when the present line is given up. */
  let dropped = new AbortController()
  let isClosed = false
  /** The run whose turn it is. */
  let caller: Run | undefined

  async function dial(life: AbortController): Promise<Line> {
    const given = isClosed ? undefined : await open({ signal: life.signal })
    if (given === undefined) throw failure('The duplex is closed', false)
    const opened = toDuplexLike(given, 'fromDuplex: what open returns')
    const frames = iteratorOf(framesOf(opened))
    const port = connect(opened, (thrown) => life.abort(thrown))
    joinCaller(port, () => caller)
    onAbort(life.signal, () => {
      port.write(abort())
      port.end()
      void closeQuietly(frames)
    })
    return { port, frames, keys: [] }
  }

  /** Holds the turn until the reply's terminal, whether or not `outlet` still has a reader. */
  async function converse(request: Frame[], run: Run, outlet: BoundedPushable, steering: PeerSteering): Promise<Frame> {
    if (dropped.signal.aborted) [line, dropped] = [undefined, new AbortController()]
    const life = dropped
    caller = run
    let callOff = noop
    let isCancelSent = false
    let port: Port | undefined

    function sendCancel(): void {
      if (!isCancelSent) port?.write(cancel())
      isCancelSent = true
      callOff()
      callOff = clock.after(drainMs, () => life.abort(failure(`A cancelled reply did not end in ${drainMs} ms`, true)))
    }

    // A reply that is complete already needs no CANCEL, which the duplex might take for the next exchange's.
    const stopListening = onAbort(run.signal, () => {
      if (port?.ignoresIdleCancel) sendCancel()
      else callOff = systemClock.after(0, sendCancel)
    })
    try {
      const opened = await raceSignal((line ??= dial(life)), life.signal)
      if (run.signal.aborted) return abort()
      port = opened.port
      if (port.keepsSettings) clearOldSettings(opened, request)
      for (const frame of request) port.write(frame)
      shared.takesSteering = takesSteering ?? port.takesSteering ?? false
      if (shared.takesSteering) steering.begin(run, port, (thrown) => life.abort(thrown))
      const terminal = await readReply(opened, life.signal, (frame) => (steering.add(frame), outlet.push(frame)))
      // Steering that came too late has begun a request, which must not become part of the next caller's.
      if (steering.end().length > 0 && terminal.type !== 'ABORT') {
        sendCancel()
        await readReply(opened, life.signal, noop).catch((thrown: unknown) => life.abort(thrown))
      }
      opened.idle = opened.frames.next()
      opened.idle.then(
        ({ done }) => done && life.abort(new HarnessError(truncated('duplex').content)),
        (thrown: unknown) => life.abort(thrown),
      )
      // A lifecycle closes right after its ABORT, and the next caller must not write to it.
      if (terminal.type === 'ABORT') await sleep(0)
      return terminal
    } catch (thrown) {
      life.abort(thrown)
      return createHarnessErrorFrame(thrown, 'duplex')
    } finally {
      caller = undefined
      stopListening()
      callOff()
    }
  }

  const stage: Stage = (input, outer) => {
    const outlet = createBoundedPushable({ maxBufferedFrames: 0 })
    const steering = createPeerSteering()

    async function* exchange(run: Run): AsyncGenerator<Frame> {
      // It is sent whole, so that a request which fails or is cancelled leaves nothing behind on the line.
      const request = await readWhole(input, run.signal)
      if (request.at(-1)!.type !== 'END') return yield request.at(-1)!
      let hasTurn = false
      const stopListening = onAbort(run.signal, () => hasTurn || outlet.end())
      void turns.add(async () => {
        stopListening()
        hasTurn = true
        if (run.signal.aborted) return
        void outlet.push(await converse(request, run, outlet, steering))
        outlet.end()
      })
      yield* outlet
    }

    return superviseRun(exchange, outer, {
      ending: (terminal) => withUntaken(steering.end(), terminal, false),
      onClose: () => outlet.abort(),
    })
  }

  function close(): void {
    isClosed = true
    dropped.abort(failure('The duplex is closed', false))
  }

  const shared = Object.assign(stage, { close, takesSteering })
  return shared
}

/** Each call has only the settings of its own request. */
function clearOldSettings(line: Line, request: Frame[]): void {
  const keys = request.flatMap((frame) => (frame.type === 'PARAM' ? [frame.content.key] : []))
  for (const key of line.keys) if (!keys.includes(key)) line.port.write(param(key, undefined))
  line.keys = keys
}

async function readWhole(input: FrameInput, signal: AbortSignal): Promise<Frame[]> {
  const request: Frame[] = []
  for await (const frame of abortable(input, signal)) {
    request.push(frame.type === 'CANCEL' ? abort(frame.content?.reason) : frame)
    if (isTerminal(request.at(-1)!)) return request
  }
  return [...request, end()]
}

async function readReply(line: Line, signal: AbortSignal, pass: (frame: Frame) => unknown): Promise<Frame> {
  for (;;) {
    const next = await raceSignal(line.idle ?? line.frames.next(), signal)
    line.idle = undefined
    if (next.done) throw new HarnessError(truncated('duplex').content)
    if (isTerminal(next.value)) return next.value
    await raceSignal(pass(next.value), signal)
  }
}

function failure(message: string, retryable: boolean): HarnessError {
  return new HarnessError({ message, source: 'duplex', kind: 'network', retryable })
}
