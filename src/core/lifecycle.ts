/** A lifecycle as a duplex. */
import { crashed } from '../frames/errors.ts'
import { abort as abortFrame, cancel as cancelFrame } from '../frames/factories.ts'
import { isControl } from '../frames/guards.ts'
import type { Frame, LifecycleState } from '../frames/types.ts'
import { afterMicrotasks } from '../platform/node.ts'
import { abortable, closeQuietly, iteratorOf } from '../streams/abortable.ts'
import { duplex } from './duplex.ts'
import { connect, framesOf, toDuplexLike, type AnyDuplex } from './foreign.ts'
import { createOwner, type OwnerOptions } from './owner.ts'
import { createSink, createSource, type Duplex } from './ports.ts'
import { isPushed, relay } from './relay.ts'
import { withScope } from './scope.ts'
import { supervise } from './supervise.ts'
import type { Stage } from './types.ts'

export interface LifecycleOptions<Context = unknown> extends OwnerOptions {
  /** 10 by default. A `maxIterations` PARAM changes it. */
  maxIterations?: number
  /** Names this lifecycle in its STATE frames and errors. */
  name?: string
  /** Your own object, which stages, tools and hooks find in the scope of each run. */
  context?: Context
}

export interface Lifecycle extends Duplex {
  readonly signal: AbortSignal
  getState(): LifecycleState
  /** A request starts a run by itself. Call this to start one by hand: nothing else then sets its count back. */
  startRun(): void
  /** Model calls count by themselves. Call this to count by hand. A call that is counted both ways counts once. */
  incrementIteration(): void
  abort(reason?: string): void
  isMaxIterations(): boolean
  isAborted(): boolean
  isRunning(): boolean
}

/**
 * Owns a run: counts its iterations, and turns CANCEL and ABORT frames into an abort signal.
 * Its source never throws. A failure inside leaves as an ABORT frame that carries the error.
 *
 * @example
 * const { source, sink } = createLifecycleWrapper(loop(model), { maxIterations: 5 })
 */
export function createLifecycleWrapper(inner: AnyDuplex | Stage, options: LifecycleOptions = {}): Lifecycle {
  // It has no type parameter, or a callback that names the lifecycle, as to abort it, would make its type circular.
  const { maxIterations = 10, name, context } = options
  const owner = createOwner({ ...options, maxIterations }, { onChange: show, onFailure: fail })
  const target = toDuplexLike(
    typeof inner === 'function' ? duplex(inner) : inner,
    'createLifecycleWrapper: inner, unless it is a stage,',
  )
  const closed = new AbortController()
  const silenced = new AbortController()
  let controller = new AbortController()
  let phase: 'unread' | 'watching' | 'cancelled' = 'unread'
  const isAborted = (): boolean => owner.getState().aborted

  function show(state: LifecycleState): void {
    // JSON has no Infinity.
    const shown = { ...state, maxIterations: Math.min(state.maxIterations, Number.MAX_SAFE_INTEGER) }
    output.emit({ type: 'STATE', content: { ...shown, ...(name !== undefined && { name }) } })
  }

  function markAborted(reason: string): boolean {
    return owner.markAborted(reason, () => controller.abort(new DOMException(reason, 'AbortError')))
  }

  function cancel(reason: string): void {
    if (!markAborted(reason)) return
    port.write(cancelFrame(reason))
    port.end()
    phase = 'cancelled'
    output.cancel(reason)
    pushed?.release()
    // Someone else's duplex may never answer a CANCEL, so only what it has ready before any timer is read.
    if (!port.use) afterMicrotasks(() => silenced.abort())
  }

  function abort(reason = 'aborted'): void {
    if (markAborted(reason)) output.abort(reason)
  }

  function fail(thrown: unknown): void {
    const terminal = crashed(thrown, name)
    if (markAborted(terminal.content.reason!)) output.end(terminal)
  }

  /** Sees a frame on its way out, and says whether it is still to be passed on. */
  function see(frame: Frame): boolean {
    owner.seeOutput(frame)
    if (frame.type !== 'ABORT' || !markAborted(frame.content?.reason ?? 'aborted')) return true
    output.end(frame)
    return false
  }

  async function* watch(): AsyncGenerator<Frame> {
    if (phase === 'unread') phase = 'watching'
    try {
      for await (const frame of port.use ? source : abortable(source, silenced.signal)) if (see(frame)) yield frame
      owner.markIdle()
    } catch (thrown) {
      fail(thrown)
    }
  }

  function write(frame: Frame): void {
    if (frame && isControl(frame)) return (frame.type === 'CANCEL' ? cancel : abort)(`aborted via ${frame.type}`)
    if (isAborted()) return
    try {
      owner.seeInput(frame)
    } catch (thrown) {
      return fail(thrown)
    }
    if (!port.use && ['TEXT', 'MESSAGE', 'TOOL'].includes(frame?.type)) owner.beginExchange()
    port.write(frame)
  }

  const output = supervise(watch, {
    manyExchanges: true,
    onClose() {
      if (owner.getState().running) markAborted('The reader left')
      const mustTell = port.use !== undefined || (controller.signal.aborted && phase !== 'cancelled')
      if (mustTell) port.write(abortFrame(controller.signal.reason?.message))
      port.end()
      closed.abort()
      silenced.abort()
      pushed?.close()
      if (phase === 'unread') void closeQuietly(iteratorOf(source))
    },
  })
  const pushed = isPushed(target.source)
    ? relay(target.source, output, (frame) => see(frame) && output.emit(frame))
    : undefined
  const source = pushed?.rest ?? framesOf(target)
  const port = connect(target, fail)
  port.use?.((stage) => (input, run) => {
    owner.beginExchange()
    return stage(input, owner.own(withScope(run, () => (context === undefined ? {} : { context }))))
  })
  const sink = {
    write,
    end: (error?: Error): void => (error && !port.use ? fail(error) : port.end(error)),
    takesSteering: port.takesSteering,
    use: port.use,
    onDrain: port.onDrain,
    get paused(): boolean {
      return port.paused
    },
  }

  return {
    source: createSource(pushed?.output ?? output),
    sink: createSink(sink, closed.signal),
    get signal() {
      return controller.signal
    },
    getState: owner.getState,
    startRun() {
      if (controller.signal.aborted) controller = new AbortController()
      owner.startRun()
    },
    incrementIteration: owner.incrementIteration,
    abort,
    isMaxIterations: owner.isMaxIterations,
    isAborted,
    isRunning: () => owner.getState().running,
  }
}
