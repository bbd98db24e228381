import { crashed } from '../frames/errors.ts'
import { isFrame, isTerminal } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { createBoundedPushable, type BoundedPushable } from '../streams/bounded-pushable.ts'
import { noop } from '../streams/signals.ts'
import { createArrivals } from './arrivals.ts'
import { assertFunction } from './checks.ts'
import { createSink, createSource, READ_AHEAD_FRAMES, type Duplex } from './ports.ts'
import { childRun } from './scope.ts'
import { withUntaken } from './steerable.ts'
import { supervise, superviseRun, type Supervised } from './supervise.ts'
import type { Inbox, Layer, Stage } from './types.ts'

interface Exchange {
  input: BoundedPushable
  output: Supervised
  /** It has given its terminal or been cancelled, so a CANCEL is not meant for it. */
  over: boolean
  /** The steering that was waiting when it was cancelled. */
  lastSteering?: Frame[]
  next?: Exchange
}

export interface DuplexOptions<Context = unknown> {
  /** Your own object, for the scope of each exchange. */
  context?: Context
  /** Called at the first read. */
  onStart?(): void
  /** Called once, when the last exchange is over, an ABORT has come or the reader has left. */
  onClose?(): void
}

/**
 * Opens a stage for live traffic. Requests, each closed by END, are answered one after another.
 * Frames that arrive during an exchange, and that no END has closed, are its steering.
 * CANCEL ends the exchange in flight; ABORT closes the duplex. Each exchange is a run, and `context` is in its scope.
 *
 * @example
 * const conversation = duplex(loop(model))
 * conversation.sink.write(text('Hello'))
 * conversation.sink.write(end())
 * const reply = await collect(nextExchange(conversation))
 */
export function duplex<Context = unknown>(stage: Stage<Context>, options?: DuplexOptions<Context>): Duplex
/** As the callback of `map`. */
export function duplex(stage: Stage, index: number): Duplex
export function duplex<Context>(stage: Stage<Context>, given: DuplexOptions<Context> | number = {}): Duplex {
  const options = typeof given === 'object' ? given : {}
  assertFunction(stage, 'duplex: the stage')
  const closed = new AbortController()
  let first: Exchange | undefined
  let last: Exchange | undefined
  /** The exchange whose request is still being written. */
  let writing: Exchange | undefined
  /** The next END would close a request that was cancelled, or taken as steering. */
  let strayEnd = false
  let justCancelled = false
  let buffered = 0
  let ending: { failure?: Error } | undefined
  let whyClosed = 'The duplex was closed'
  let wake = noop
  let drained = noop
  const arrivals = createArrivals()

  function release(count: number): void {
    buffered -= count
    if (buffered < READ_AHEAD_FRAMES) drained()
  }

  async function* read(input: BoundedPushable): AsyncGenerator<Frame> {
    try {
      for (const iterator = input[Symbol.asyncIterator](); ;) {
        const next = await iterator.next()
        if (next.done) return
        release(1)
        yield next.value
      }
    } finally {
      discard(input)
    }
  }

  function discard(input: BoundedPushable): void {
    const count = input.getBufferedFrameCount()
    input.abort()
    release(count)
  }

  function takeSteering(exchange: Exchange): Frame[] {
    if (exchange.lastSteering) return exchange.lastSteering.splice(0)
    if (!exchange.next || exchange.next !== writing) return []
    const steering: Frame[] = []
    writing.input.pipe({ write: (frame) => steering.push(frame), end: noop })
    exchange.next = writing = undefined
    last = exchange
    strayEnd = true
    release(steering.length)
    return steering
  }

  function open(): Exchange {
    const input = createBoundedPushable({ maxBufferedFrames: null })
    // With a full buffer, the END that would make these frames a request may be waiting to be read.
    const take = (): Frame[] => (buffered < READ_AHEAD_FRAMES && !arrivals.isDue() ? takeSteering(exchange) : [])
    const inbox: Inbox = { take, watch: arrivals.watch }
    const output = superviseRun(
      (run) => stage(read(input), { ...run, inbox }),
      childRun<Context>(undefined, { context: options.context }),
      {
        catchErrors: true,
        ending: (terminal) => withUntaken(exchange.lastSteering?.splice(0) ?? [], terminal, false),
        onFrame: (frame) => void (exchange.over ||= isTerminal(frame)),
      },
    )
    const exchange: Exchange = { input, output, over: false }
    if (first) last!.next = exchange
    else first = exchange
    wake()
    return (last = exchange)
  }

  function cancel(reason: string): void {
    let target = first
    while (target?.over) target = target.next
    if (!target || justCancelled) return
    justCancelled = target.over = true
    target.lastSteering = takeSteering(target)
    if (target === writing) {
      writing = undefined
      strayEnd = true
    }
    target.output.cancel(reason)
    target.input.end()
  }

  function write(frame: Frame): void {
    if (frame?.type === 'ABORT') return source.abort((whyClosed = frame.content?.reason ?? 'aborted via ABORT'))
    if (frame?.type === 'CANCEL') return cancel(frame.content?.reason ?? 'aborted via CANCEL')
    if (ending) return
    if (frame?.type !== 'END' && !isFrame(frame)) return end(new TypeError('A frame needs a type and a content'))
    const skip = strayEnd && frame.type === 'END'
    strayEnd = false
    if (skip) return
    justCancelled = false
    const { input } = (writing ??= open())
    if (!input.ended) buffered++
    input.write(frame)
    if (isTerminal(frame)) {
      input.end()
      writing = undefined
    } else arrivals.announce()
  }

  function end(failure?: Error): void {
    if (ending) return
    ending = { failure }
    writing?.input.end(failure)
    if (failure) writing = undefined
    wake()
  }

  async function* answers(): AsyncGenerator<Frame> {
    let failureReported = false
    options.onStart?.()
    while (first ?? !ending) {
      if (!first) {
        await new Promise<void>((resolve) => (wake = resolve))
        continue
      }
      if (!first.over) justCancelled = false // A new exchange is under way, so a CANCEL is no repeat.
      for await (const frame of first.output) {
        const { failure } = ending ?? {}
        if (failure && !first.next && isTerminal(frame)) failureReported ||= reports(frame, failure)
        yield frame
      }
      discard(first.input)
      first = first.next
    }
    if (ending?.failure && !failureReported) yield crashed(ending.failure, 'input')
  }

  const source = supervise(answers, {
    manyExchanges: true,
    onClose() {
      closed.abort()
      ending = {}
      for (let each = first; each; each = each.next) {
        each.output.abort(whyClosed)
        each.input.abort()
      }
      wake()
      options.onClose?.()
    },
  })

  const port = {
    write,
    end,
    takesSteering: true,
    use: (layer: Layer): void => void (stage = layer(stage)),
    onDrain: (resume: () => void): void => void (drained = resume),
    get paused(): boolean {
      return buffered >= READ_AHEAD_FRAMES
    },
  }
  return { source: createSource(source), sink: createSink(port, closed.signal) }
}

function reports(terminal: Frame, failure: unknown): boolean {
  const carried = terminal.type === 'ABORT' ? terminal.content.error : terminal.type === 'ERROR' && terminal.content
  return Boolean(carried && carried.message === crashed(failure).content.reason)
}
