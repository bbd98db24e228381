/** What `superviseRun` makes. */
import Queue from 'yocto-queue'
import { aborted, crashed } from '../frames/errors.ts'
import { isProvisional, isTerminal, usageOf } from '../frames/guards.ts'
import type { Frame, FrameInput, Terminal } from '../frames/types.ts'
import { closeQuietly, DONE, iteratorOf } from '../streams/abortable.ts'
import { later, openPulled, Pulled, type Reader } from '../streams/pull.ts'
import { noop, onAbort } from '../streams/signals.ts'
import { OpenCalls } from './finished-calls.ts'
import { withScope } from './scope.ts'
import { OwnStop, SETTLE_MS } from './stop.ts'
import type { Supervised, SuperviseOptions } from './supervise.ts'
import type { Run, ScopedRun } from './types.ts'

/** For how many frames a cancelled stage may go on settling. */
const MAX_SETTLING_FRAMES = 10_000

/** It is the reader of its stage, so `resolve` and `reject` take what the stage gives. */
export class Supervisor<Context> extends Pulled implements Supervised, Reader {
  #state: 'running' | 'settling' | 'closed' = 'running'
  #isStarted = false
  #isReading = false
  #isTerminated = false
  #hasEnded = false
  /** How many frames are on their way out. A read from a callback of theirs must not overtake them. */
  #delivering = 0
  #upstream: Pulled | undefined
  /** The first reader in line, if it may get a frame in the very call in which the stage gives it. */
  #direct: Reader | undefined
  /**
   * The way to a layer that reads, for what comes while the stage is still at work, such as an ABORT. It is made at a
   * read, so that the layer does not go on in the async context of whoever stopped it.
   */
  #aside: { reader: Reader; later: Reader } | undefined
  #readers: Queue<Reader> | undefined
  #unread: Queue<Frame> | undefined
  #failure: { thrown: unknown } | undefined
  #stopListening = noop
  #endGrace = noop
  #cleanup: Promise<void> | undefined
  /** Output after a cancel counts only if the stage then settles. From one that just runs on, it is noise. */
  #late: Frame[] = []
  #settlingFrames = 0
  readonly #open: (run: ScopedRun<Context>) => FrameInput
  readonly #options: SuperviseOptions
  readonly #parent: AbortSignal | undefined
  readonly #controller = new AbortController()
  readonly #stop: OwnStop
  readonly #run: ScopedRun<Context>
  readonly #calls: OpenCalls | undefined

  constructor(
    open: (run: ScopedRun<Context>) => FrameInput,
    outer: Partial<Run<Context>> | undefined,
    options: SuperviseOptions,
  ) {
    super()
    const stop = (this.#stop = new OwnStop(outer?.scope?.stop))
    this.#open = open
    this.#options = options
    this.#parent = outer?.signal
    this.#run = withScope({ ...outer, signal: this.#controller.signal }, () => ({ stop }))
    this.#calls = options.manyExchanges ? undefined : new OpenCalls(this.#run)
  }

  readonly cancel = (reason?: unknown): void => {
    if (this.#state !== 'running') return
    this.#beginStop('cancel', reason)
    if (this.#isTerminated) return this.#close()
    if (this.#isClosed()) return
    this.#endGrace = this.#stop.startGrace(() => this.#stopWith(), this.#options.graceMs)
    this.#read()
  }

  readonly abort = (reason?: unknown): void => {
    if (this.#isClosed()) return
    this.#beginStop('abort', reason)
    if (!this.#isTerminated) this.#unread = undefined
    this.#stopWith()
  }

  readonly end = (terminal: Frame): void => {
    if (this.#isClosed()) return
    this.#beginStop('abort', new DOMException('The reply was ended', 'AbortError'))
    this.#stopWith(terminal)
  }

  readonly emit = (frame: Frame): void => {
    for (const each of this.#options.replace?.(frame) ?? [frame]) this.#give(each)
  }

  readInto(reader: Reader): void {
    if (!this.#isStarted) this.#start()
    const isBusy = this.#isReading || this.#delivering > 0 || this.#direct || this.#readers?.size || this.#unread?.size
    if (isBusy || this.#state !== 'running') return this.pull(later(reader))
    if (this.#aside?.reader !== reader && reader instanceof Pulled) this.#aside = { reader, later: later(reader) }
    this.#direct = reader
    this.#read(true)
  }

  pull(reader: Reader): void {
    if (!this.#isStarted) this.#start()
    if (this.#unread?.size) return reader.resolve({ done: false, value: this.#unread.dequeue()! })
    if (this.#isClosed()) {
      const failure = this.#failure
      this.#failure = undefined
      return failure ? reader.reject(failure.thrown) : reader.resolve(DONE)
    }
    ;(this.#readers ??= new Queue()).enqueue(reader)
    this.#read()
  }

  async return(): Promise<IteratorResult<Frame>> {
    for (let reader; (reader = this.#nextReader());) reader.resolve(DONE)
    if (this.#isTerminated) this.#close()
    else this.abort(new DOMException('The reader left', 'AbortError'))
    this.#unread = undefined
    const cleanup = this.#cleanup
    if (!cleanup) return DONE
    await new Promise<void>((resolve) => {
      const endWait = this.#stop.startGrace(() => (endWait(), resolve()), this.#options.graceMs ?? SETTLE_MS)
      void cleanup.then(() => (endWait(), resolve()))
    })
    return DONE
  }

  resolve(result: IteratorResult<Frame>): void {
    let direct: Reader | undefined
    this.#isReading = false
    try {
      this.#hasEnded ||= result.done === true
      if (this.#state === 'settling') return this.#settle(result.done ? undefined : result.value)
      if (result.done) return (this.#finish(), this.#close())
      direct = this.#take(result.value)
      if (this.#direct || this.#readers?.size) this.#read()
    } catch (thrown) {
      return this.reject(thrown) // What the stage yielded was not a frame.
    }
    // Last of all, since the reader may call back.
    direct?.resolve(result)
  }

  reject(thrown: unknown): void {
    if (this.#state === 'settling') return this.#stopWith()
    if (this.#isClosed()) return
    if (this.#options.catchErrors) this.emit(crashed(thrown))
    else {
      this.#finish()
      this.#failure = { thrown }
    }
    this.#controller.abort(thrown)
    this.#close()
  }

  #isClosed(): boolean {
    return this.#state === 'closed'
  }

  #start(): void {
    this.#isStarted = true
    const parent = this.#parent
    if (this.#state !== 'running') return
    if (parent?.aborted) return this.abort(parent.reason)
    this.#stopListening = onAbort(parent, () => (this.#stop.how === 'abort' ? this.abort : this.cancel)(parent!.reason))
  }

  /** Reading on after a frame, or after a cancel, is not direct: the frame comes in a later tick, so it does not recurse. */
  #read(isDirect = false): void {
    if (this.#isReading || this.#isClosed()) return
    this.#isReading = true
    try {
      this.#upstream ??= openPulled(iteratorOf(this.#open(this.#run)))
    } catch (thrown) {
      return this.reject(thrown)
    }
    this.#upstream.readInto(isDirect ? this : later(this))
  }

  /** Takes a frame of the stage's. If it is to go straight on as it is, this gives the reader that is to have it. */
  #take(frame: Frame): Reader | undefined {
    const replacement = this.#options.replace?.(frame)
    if (replacement || !this.#direct || (this.#calls && isTerminal(frame))) {
      for (const each of replacement ?? [frame]) this.#give(each)
      return undefined
    }
    this.#calls?.add(frame)
    this.#options.onFrame?.(frame)
    const direct = this.#direct as Reader | undefined
    this.#direct = undefined
    if (!direct) this.#hand(frame)
    return direct
  }

  #give(frame: Frame): void {
    if (this.#calls && isTerminal(frame) && !this.#isTerminated) this.#finish(frame)
    else this.#deliver(frame)
  }

  /** Before the end go the results of finished tools that never got this far. A reply that awaits results is whole. */
  #finish(terminal?: Terminal): void {
    if (this.#isTerminated || this.#isClosed()) return
    const isWhole = terminal?.type === 'END' && terminal.content?.reason === 'tool_use'
    if (!isWhole) for (const frame of this.#calls?.close() ?? []) this.#deliver(frame)
    for (const frame of this.#options.ending?.(terminal) ?? (terminal ? [terminal] : [])) this.#deliver(frame)
  }

  #deliver(frame: Frame): void {
    if (this.#isClosed()) return
    this.#delivering++
    try {
      this.#calls?.add(frame)
      this.#options.onFrame?.(frame)
      this.#isTerminated ||= !this.#options.manyExchanges && isTerminal(frame)
      this.#hand(frame)
    } finally {
      this.#delivering--
    }
  }

  #hand(frame: Frame): void {
    const reader = this.#nextReader()
    if (reader) reader.resolve({ done: false, value: frame })
    else (this.#unread ??= new Queue()).enqueue(frame)
  }

  #nextReader(): Reader | undefined {
    const direct = this.#direct
    if (!direct) return this.#readers?.dequeue()
    this.#direct = undefined
    const aside = this.#aside
    if (!this.#isReading || aside?.reader !== direct) return later(direct)
    this.#aside = undefined
    return aside.later
  }

  #beginStop(how: 'cancel' | 'abort', reason: unknown): void {
    this.#state = 'settling'
    this.#stop.begin(how)
    this.#controller.abort(reason)
  }

  #settle(frame: Frame | undefined): void {
    if (++this.#settlingFrames > MAX_SETTLING_FRAMES) return this.#stopWith()
    if (frame && isProvisional(frame)) {
      this.#late.push(frame)
      return this.#read()
    }
    this.#late.splice(0).forEach(this.emit)
    if (frame && !isTerminal(frame)) {
      if (frame.type !== 'CANCEL') this.emit(frame)
      return this.#read()
    }
    const { content } = aborted(this.#controller.signal, frame && usageOf(frame))
    this.#stopWith({ type: 'ABORT', content: { ...(frame?.type === 'ABORT' && frame.content), ...content } })
  }

  #stopWith(terminal: Frame = aborted(this.#controller.signal)): void {
    if (!this.#isTerminated) this.emit(terminal)
    this.#close()
  }

  #close(): void {
    if (this.#isClosed()) return
    this.#state = 'closed'
    this.#stopListening()
    this.#endGrace()
    const cleanup = closeQuietly(this.#upstream)
    if (!this.#hasEnded) this.#cleanup = cleanup
    this.#options.onClose?.()
    for (let reader; (reader = this.#nextReader());) this.pull(reader)
  }
}
