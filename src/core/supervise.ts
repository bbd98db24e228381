import Queue from 'yocto-queue'
import { aborted, crashed } from '../frames/errors.ts'
import { isProvisional, isTerminal, usageOf } from '../frames/guards.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import { closeQuietly, DONE, iteratorOf } from '../streams/abortable.ts'
import { noop, onAbort, waitAtMost } from '../streams/signals.ts'

/** How long, and for how many frames, a cancelled stage may go on settling. */
const GRACE_MS = 500
const MAX_SETTLING_FRAMES = 10_000

/** Signals that an abort fired. What is supervised under one stops now, where it would otherwise settle. */
const discarded = new WeakSet<AbortSignal>()

export interface SuperviseOptions {
  /** Cancels when it fires. If it has fired by the first read, nothing is opened. */
  signal?: AbortSignal
  /** Always real time, since a cancel must settle under a stopped clock too. */
  graceMs?: number
  /** Reports a throw as an ABORT frame that carries the error. */
  catchErrors?: boolean
  /** The frames are those of many exchanges, so a terminal is not their end. */
  manyExchanges?: boolean
  /** Sees each frame when it is produced, which after a cancel can be before it is read. */
  onFrame?(frame: Frame): void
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
  /** Ends with a terminal of the owner's, and closes the stage. */
  end(terminal: Frame): void
  /** Fires the signal, even in the middle of a read, and waits a bounded time for the stage to clean up. */
  return(): Promise<IteratorResult<Frame>>
}

/**
 * Runs a stage under a signal of its own, and guarantees that it can be stopped whatever it does.
 * Until then it adds nothing: it opens on the first read and never reads ahead.
 */
export function supervise(open: (signal: AbortSignal) => FrameInput, options: SuperviseOptions = {}): Supervised {
  const { signal: parent, graceMs = GRACE_MS } = options
  const controller = new AbortController()
  const unread = new Queue<Frame>()
  const readers = new Queue<Reader>()
  let state: 'running' | 'settling' | 'closed' = 'running'
  let upstream: AsyncIterator<Frame> | undefined
  let started = false
  let reading = false
  let terminated = false
  let failure: { thrown: unknown } | undefined
  let stopListening = noop
  let graceTimer: NodeJS.Timeout | undefined
  let cleanup: Promise<void> | undefined
  // Output after a cancel counts only if the stage then settles. From one that just runs on, it is noise.
  let late: Frame[] = []
  let settlingFrames = 0

  function emit(frame: Frame): void {
    if (state === 'closed') return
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
    clearTimeout(graceTimer)
    cleanup = closeQuietly(upstream)
    options.onClose?.()
    for (const reader of readers.drain()) pull(reader)
  }

  function read(): void {
    if (reading || state === 'closed') return
    reading = true
    try {
      upstream ??= iteratorOf(open(controller.signal))
      Promise.resolve(upstream.next()).then(onRead, onThrow)
    } catch (thrown) {
      onThrow(thrown)
    }
  }

  function onRead(result: IteratorResult<Frame>): void {
    reading = false
    try {
      if (state === 'settling') return settle(result.done ? undefined : result.value)
      if (result.done) return close()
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
    else failure = { thrown }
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
    controller.abort(reason)
    if (terminated) return close()
    if (state !== 'settling') return
    // Set after the signal has fired, so that the timers of stages further in run out first.
    graceTimer = setTimeout(() => stopWith(aborted(controller.signal)), graceMs)
    read()
  }

  function abort(reason?: unknown): void {
    if (state === 'closed') return
    state = 'settling'
    discarded.add(controller.signal)
    controller.abort(reason)
    if (!terminated) unread.clear()
    stopWith(aborted(controller.signal))
  }

  function pull(reader: Reader): void {
    if (!started && state === 'running') {
      started = true
      if (parent?.aborted) abort(parent.reason)
      else stopListening = onAbort(parent, () => (discarded.has(parent!) ? abort : cancel)(parent!.reason))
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
    await waitAtMost(cleanup, graceMs).catch(noop)
    return DONE
  }

  const supervised: Supervised = {
    next: () => new Promise((resolve, reject) => pull({ resolve, reject })),
    pull,
    return: leave,
    cancel,
    abort,
    emit,
    end: stopWith,
    [Symbol.asyncIterator]: () => supervised,
  }
  return supervised
}
