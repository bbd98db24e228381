import { crashed } from '../frames/errors.ts'
import { abort as abortFrame, cancel as cancelFrame } from '../frames/factories.ts'
import { isControl } from '../frames/guards.ts'
import type { Frame, LifecycleState } from '../frames/types.ts'
import { abortable, closeQuietly, iteratorOf } from '../streams/abortable.ts'
import { isCount } from './checks.ts'
import { duplex, wrapDuplex } from './duplex.ts'
import { assertDuplex, connect, createSink, createSource, framesOf, type Duplex, type DuplexLike } from './ports.ts'
import { supervise } from './supervise.ts'
import type { Stage } from './types.ts'

export interface LifecycleOptions {
  /** 10 by default. A `maxIterations` PARAM changes it. */
  maxIterations?: number
  onMaxIterations?(state: LifecycleState): void
  onAbort?(reason: string): void
  /** Names this lifecycle in its STATE frames and errors. */
  name?: string
}

export interface Lifecycle extends Duplex {
  readonly signal: AbortSignal
  getState(): LifecycleState
  /** A request starts a run by itself. Call this to start one by hand. */
  startRun(): void
  /** A loop and a STEP count by themselves. Call this to count by hand. */
  incrementIteration(): void
  abort(reason?: string): void
  isMaxIterations(): boolean
  isAborted(): boolean
  isRunning(): boolean
}

/**
 * Owns a run: counts its iterations, and turns CANCEL and ABORT frames into an abort signal.
 * Its source never throws. A failure inside leaves as an ABORT frame that carries the error.
 */
export function createLifecycleWrapper(inner: DuplexLike | Stage, options: LifecycleOptions = {}): Lifecycle {
  const { maxIterations = 10, name } = options
  if (!isCount(maxIterations))
    throw new RangeError(`maxIterations must be a whole number, not ${String(maxIterations)}`)
  const target = typeof inner === 'function' ? duplex(inner) : inner
  assertDuplex(target, 'createLifecycleWrapper: inner, unless it is a stage,')

  const source = framesOf(target)
  const state: LifecycleState = { iteration: 0, running: false, aborted: false, completed: false, maxIterations }
  const closed = new AbortController()
  const silenced = new AbortController()
  let controller = new AbortController()
  let steps = 0
  let isWatching = false
  /** The last exchange ended in tool calls, so the next one belongs to the same run. */
  let midRun = false

  const getState = (): LifecycleState => ({ ...state })
  const isMaxIterations = (): boolean => state.iteration >= state.maxIterations

  function update(change: Partial<LifecycleState>): void {
    Object.assign(state, change)
    // JSON has no Infinity.
    const shown = { ...state, maxIterations: Math.min(state.maxIterations, Number.MAX_SAFE_INTEGER) }
    output.emit({ type: 'STATE', content: { ...shown, ...(name !== undefined && { name }) } })
  }

  function startRun(): void {
    if (controller.signal.aborted) controller = new AbortController()
    steps = 0
    update({ running: true, aborted: false, completed: false, iteration: 0 })
  }

  function beginExchange(): void {
    if (state.running || state.aborted) return
    if (midRun) update({ running: true })
    else startRun()
  }

  function incrementIteration(): void {
    update({ iteration: state.iteration + 1 })
    if (!isMaxIterations()) return
    try {
      options.onMaxIterations?.(getState())
    } catch (thrown) {
      fail(thrown)
    }
  }

  function gate(): boolean {
    if (isMaxIterations() || state.aborted) return false
    incrementIteration()
    return true
  }

  /** Sets the flags, fires the signal and calls back. It says whether this was the first stop. */
  function markAborted(reason: string): boolean {
    if (state.aborted) return false
    update({ aborted: true, running: false })
    controller.abort(new DOMException(reason, 'AbortError'))
    try {
      options.onAbort?.(reason)
    } catch {
      // The run is stopping already, and nothing may keep it from that.
    }
    return true
  }

  function cancel(reason: string): void {
    if (!markAborted(reason)) return
    port.write(cancelFrame(reason))
    port.end()
    output.cancel(reason)
    // Someone else's duplex may never answer a CANCEL, so only what it has ready before any timer is read.
    if (!isOurs) queueMicrotask(() => process.nextTick(() => silenced.abort()))
  }

  function abort(reason = 'aborted'): void {
    if (markAborted(reason)) output.abort(reason)
  }

  function fail(thrown: unknown): void {
    const terminal = crashed(thrown, name)
    if (markAborted(terminal.content.reason!)) output.end(terminal)
  }

  async function* watch(): AsyncGenerator<Frame> {
    isWatching = true
    try {
      for await (const frame of isOurs ? source : abortable(source, silenced.signal)) {
        if (frame.type === 'STEP' && ++steps > state.iteration) incrementIteration()
        if (frame.type === 'ERROR' || frame.type === 'END') {
          midRun = frame.type === 'END' && ['tool_use', 'pause'].includes(frame.content?.reason)
          update({ running: false, completed: state.completed || frame.type === 'ERROR' })
        }
        if (frame.type === 'ABORT' && markAborted(frame.content?.reason ?? 'aborted')) return output.end(frame)
        yield frame
      }
      state.running = false
    } catch (thrown) {
      fail(thrown)
    }
  }

  function write(frame: Frame): void {
    if (frame && isControl(frame)) return (frame.type === 'CANCEL' ? cancel : abort)(`aborted via ${frame.type}`)
    if (state.aborted) return
    if (frame?.type === 'PARAM' && frame.content?.key === 'maxIterations') {
      const { value } = frame.content
      if (!isCount(value))
        return fail(new RangeError(`maxIterations must be a whole number, not ${JSON.stringify(value)}`))
      update({ maxIterations: value })
    }
    if (!isOurs && ['TEXT', 'MESSAGE', 'TOOL'].includes(frame?.type)) beginExchange()
    port.write(frame)
  }

  const output = supervise(watch, {
    manyExchanges: true,
    onClose() {
      if (state.running) markAborted('The reader left')
      if (isOurs || controller.signal.aborted) port.write(abortFrame(controller.signal.reason?.message))
      port.end()
      closed.abort()
      silenced.abort()
      if (!isWatching) void closeQuietly(iteratorOf(source))
    },
  })
  const isOurs = wrapDuplex(target, (stage) => (input, run) => {
    beginExchange()
    return stage(input, { ...run!, gate })
  })
  const port = connect(target, fail)
  const sink = {
    write,
    end: (error?: Error): void => (error && !isOurs ? fail(error) : port.end(error)),
    onDrain: port.onDrain,
    get paused(): boolean {
      return port.paused
    },
  }

  return {
    source: createSource(output),
    sink: createSink(sink, closed.signal),
    get signal() {
      return controller.signal
    },
    getState,
    startRun,
    incrementIteration,
    abort,
    isMaxIterations,
    isAborted: () => state.aborted,
    isRunning: () => state.running,
  }
}
