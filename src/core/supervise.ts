import Queue from 'yocto-queue'
import { aborted, crashed } from '../frames/errors.ts'
import { isProvisional, isTerminal, usageOf } from '../frames/guards.ts'
import type { Frame, FrameInput, Terminal } from '../frames/types.ts'
import { closeQuietly, DONE, iteratorOf } from '../streams/abortable.ts'
import { noop, onAbort } from '../streams/signals.ts'
import { followCalls } from './finished-calls.ts'
import { withScope } from './scope.ts'
import { createStop, SETTLE_MS } from './stop.ts'
import type { Run, ScopedRun } from './types.ts'

/** For how many frames a cancelled stage may go on settling. */
const MAX_SETTLING_FRAMES = 10_000

export interface SuperviseOptions {
  /** Cancels when it fires. If it has fired by the first read, nothing is opened. */
  signal?: AbortSignal
  /** How long a cancelled stage may settle, in real time. By default it has until the run's deadline for that. */
  graceMs?: number
  /** Reports a throw as an ABORT frame that carries the error. */
  catchErrors?: boolean
  /** The frames are those of many exchanges, so a terminal is not their end. */
  manyExchanges?: boolean
  /** Gives the frames that go out in place of one, or nothing if it goes out as it is. */
  replace?(frame: Frame): Frame[] | undefined
  /** Sees each frame when it is produced, which after a cancel can be before it is read. */
  onFrame?(frame: Frame): void
  /** The last frames to give in place of the terminal, itself among them. There is none after a throw or a cut. */
  ending?(terminal: Terminal | undefined): Frame[]
  /** Called once, when nothing more will be produced. */
  onClose?(): void
}

export interface Reader {
  resolve(next: IteratorResult<Frame>): void
  reject(thrown: unknown): void
}

export interface Supervised extends AsyncIterableIterator<Frame> {
  /** `next` with callbacks, which hear of a frame in the tick in which it is there. */
  pull(reader: Reader): void
  /** Fires the signal, reads what the stage still has to say, with or without a reader, and ends with ABORT. */
  cancel(reason?: unknown): void
  /** Fires the signal, discards what is unread, and ends with ABORT now. */
  abort(reason?: unknown): void
  /** Puts a frame of the owner's between those of the stage. */
  emit(frame: Frame): void
  /** Ends with a terminal of the owner's, and stops the stage now. */
  end(terminal: Frame): void
  /** Fires the signal, even in the middle of a read, and waits a bounded time for the stage to clean up. */
  return(): Promise<IteratorResult<Frame>>
}

/** `superviseRun` for frames that are no part of a run. */
export function supervise(open: (signal: AbortSignal) => FrameInput, options: SuperviseOptions = {}): Supervised {
  return superviseRun(({ signal }) => open(signal), { signal: options.signal }, options)
}

/**
 * Runs a stage under a signal of its own, and guarantees that it can be stopped whatever it does. It stops when and as
 * the outer run does. Until then it adds nothing: it opens on the first read and never reads ahead.
 *
 * @example
 * const reply = superviseRun((own) => inner(input, own), run)
 */
export function superviseRun<Context = unknown>(
  open: (run: ScopedRun<Context>) => FrameInput,
  outer: Partial<Run<Context>> | undefined,
  options: Omit<SuperviseOptions, 'signal'> = {},
): Supervised {
  const parent = outer?.signal
  const controller = new AbortController()
  const stop = createStop(outer?.scope?.stop)
  const run = withScope({ ...outer, signal: controller.signal }, () => ({ stop }))
  const calls = options.manyExchanges ? undefined : followCalls(run)
  const unread = new Queue<Frame>()
  const readers = new Queue<Reader>()
  let state: 'running' | 'settling' | 'closed' = 'running'
  let upstream: AsyncIterator<Frame> | undefined
  let started = false
  let reading = false
  let terminated = false
  let failure: { thrown: unknown } | undefined
  let stopListening = noop
  let endGrace = noop
  let cleanup: Promise<void> | undefined
  // Output after a cancel counts only if the stage then settles. From one that just runs on, it is noise.
  let late: Frame[] = []
  let settlingFrames = 0

  function emit(frame: Frame): void {
    const replacement = options.replace?.(frame)
    if (replacement) replacement.forEach(give)
    else give(frame)
  }

  function give(frame: Frame): void {
    if (calls && isTerminal(frame) && !terminated) finish(frame)
    else deliver(frame)
  }

  /** Before the end go the results of finished tools that never got this far. A reply that awaits results is whole. */
  function finish(terminal?: Terminal): void {
    if (terminated || state === 'closed') return
    if (terminal?.type !== 'END' || terminal.content?.reason !== 'tool_use') calls?.close().forEach(deliver)
    for (const frame of options.ending?.(terminal) ?? (terminal ? [terminal] : [])) deliver(frame)
  }

  function deliver(frame: Frame): void {
    if (state === 'closed') return
    calls?.add(frame)
    options.onFrame?.(frame)
    terminated ||= !options.manyExchanges && isTerminal(frame)
    const reader = readers.dequeue()
    if (reader) reader.resolve({ done: false, value: frame })
    else unread.enqueue(frame)
  }

  function close(): void {
    if (state === 'closed') return
    state = 'closed'
    stopListening()
    endGrace()
    cleanup = closeQuietly(upstream)
    options.onClose?.()
    for (const reader of readers.drain()) pull(reader)
  }

  function read(): void {
    if (reading || state === 'closed') return
    reading = true
    try {
      upstream ??= iteratorOf(open(run))
      Promise.resolve(upstream.next()).then(onRead, onThrow)
    } catch (thrown) {
      onThrow(thrown)
    }
  }

  function onRead(result: IteratorResult<Frame>): void {
    reading = false
    try {
      if (state === 'settling') return settle(result.done ? undefined : result.value)
      if (result.done) return (finish(), close())
      emit(result.value)
      if (readers.size > 0) read()
    } catch (thrown) {
      onThrow(thrown) // What the stage yielded was not a frame.
    }
  }

  function onThrow(thrown: unknown): void {
    if (state === 'settling') return stopWith(aborted(controller.signal))
    if (state === 'closed') return
    if (options.catchErrors) emit(crashed(thrown))
    else {
      finish()
      failure = { thrown }
    }
    controller.abort(thrown)
    close()
  }

  function settle(frame: Frame | undefined): void {
    if (++settlingFrames > MAX_SETTLING_FRAMES) return stopWith(aborted(controller.signal))
    if (frame && isProvisional(frame)) {
      late.push(frame)
      return read()
    }
    late.forEach(emit)
    late = []
    if (frame && !isTerminal(frame)) {
      if (frame.type !== 'CANCEL') emit(frame)
      return read()
    }
    const { content } = aborted(controller.signal, frame && usageOf(frame))
    stopWith({ type: 'ABORT', content: { ...(frame?.type === 'ABORT' && frame.content), ...content } })
  }

  function stopWith(terminal: Frame): void {
    if (!terminated) emit(terminal)
    close()
  }

  function cancel(reason?: unknown): void {
    if (state !== 'running') return
    state = 'settling'
    stop.begin('cancel')
    controller.abort(reason)
    if (terminated) return close()
    if (state !== 'settling') return
    endGrace = stop.startGrace(() => stopWith(aborted(controller.signal)), options.graceMs)
    read()
  }

  function abort(reason?: unknown): void {
    if (state === 'closed') return
    state = 'settling'
    stop.begin('abort')
    controller.abort(reason)
    if (!terminated) unread.clear()
    stopWith(aborted(controller.signal))
  }

  function pull(reader: Reader): void {
    if (!started && state === 'running') {
      started = true
      if (parent?.aborted) abort(parent.reason)
      else stopListening = onAbort(parent, () => (stop.how === 'abort' ? abort : cancel)(parent!.reason))
    }
    if (unread.size > 0) return reader.resolve({ done: false, value: unread.dequeue()! })
    if (state === 'closed') {
      const last = failure
      failure = undefined
      return last ? reader.reject(last.thrown) : reader.resolve(DONE)
    }
    readers.enqueue(reader)
    read()
  }

  async function leave(): Promise<IteratorResult<Frame>> {
    for (const reader of readers.drain()) reader.resolve(DONE)
    if (terminated) close()
    else abort(new DOMException('The reader left', 'AbortError'))
    unread.clear()
    await new Promise<void>((resolve) => {
      const endWait = stop.startGrace(() => (endWait(), resolve()), options.graceMs ?? SETTLE_MS)
      void cleanup!.then(() => (endWait(), resolve()))
    })
    return DONE
  }

  const supervised: Supervised = {
    next: () => new Promise((resolve, reject) => pull({ resolve, reject })),
    pull,
    return: leave,
    cancel,
    abort,
    emit,
    end(terminal) {
      if (state === 'closed') return
      state = 'settling'
      stop.begin('abort')
      controller.abort(new DOMException('The reply was ended', 'AbortError'))
      stopWith(terminal)
    },
    [Symbol.asyncIterator]: () => supervised,
  }
  return supervised
}
