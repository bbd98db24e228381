import { createHarnessErrorFrame, truncated } from '../frames/errors.ts'
import { abort, cancel, end } from '../frames/factories.ts'
import { isTerminal, usageOf } from '../frames/guards.ts'
import type { Frame, FrameInput, Frames, Terminal } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'
import { abortable } from '../streams/abortable.ts'
import { onAbort } from '../streams/signals.ts'
import { connect, framesOf, joinCaller, toDuplexLike, type AnyDuplex } from './foreign.ts'
import { createPeerSteering } from './peer-steering.ts'
import { createSink, type Sink } from './ports.ts'
import { sharedDuplex, type SharedDuplexOptions } from './shared-duplex.ts'
import { withUntaken } from './steerable.ts'
import { superviseRun } from './supervise.ts'
import type { Run, Stage } from './types.ts'
import { withUsage } from './usage-frames.ts'

export interface FromDuplexOptions extends SharedDuplexOptions {
  /** Opens one duplex at the first call and keeps it for all, with a new one after a failure. False by default. */
  keepOpen?: boolean
}

/** A stage whose calls share one duplex. */
export type DuplexStage<Context = any> = Stage<Context> & {
  /** Closes the duplex. Calls that are under way or waiting end with an ERROR. */
  close(): void
}

export type DuplexOpener<Context> = (run: Run<Context>) => AnyDuplex | Promise<AnyDuplex>

/**
 * A stage from anyone's duplex. It sends each request and an END, and reads to the terminal. A stop reaches the duplex
 * through `run.signal`, and as a CANCEL frame if its sink can take one.
 *
 * Given a function, it opens a duplex for each call. Given a duplex, or with `keepOpen`, one serves all calls: they take
 * turns, and the rest of a cancelled or abandoned reply is drained before the next begins.
 *
 * @example
 * const support = fromDuplex(() => remote({ url: 'http://127.0.0.1:8080', model: 'support' }))
 * const reply = await start(support, 'Hello')
 */
export function fromDuplex<Context = any>(
  open: DuplexOpener<Context>,
  options: FromDuplexOptions & { keepOpen: true },
): DuplexStage<Context>
export function fromDuplex(duplex: AnyDuplex, options?: SharedDuplexOptions): DuplexStage
/** As the callback of `map`. */
export function fromDuplex(open: DuplexOpener<unknown>, index: number): Stage
export function fromDuplex<Context = any>(open: DuplexOpener<Context>, options?: FromDuplexOptions): Stage<Context>
export function fromDuplex(given: DuplexOpener<unknown> | AnyDuplex, second: FromDuplexOptions | number = {}): Stage {
  const options = typeof second === 'object' ? second : {}
  if (typeof given === 'function')
    return options.keepOpen ? sharedDuplex(given, options) : oneForEachCall(given, options)
  const unused = [toDuplexLike(given, 'fromDuplex: its argument, unless it is a function,')]
  const steering = options.steering ?? (unused[0]!.sink as Partial<Sink>).takesSteering ?? false
  return sharedDuplex(() => unused.pop(), { ...options, steering })
}

function oneForEachCall(open: DuplexOpener<unknown>, options: FromDuplexOptions): Stage {
  function call(input: FrameInput, outer?: Run): Frames {
    const over = new AbortController()
    const steering = createPeerSteering()
    /** To a duplex an ABORT is a command, so the usage that one brings from upstream would end there. */
    let unbilled: Usage | undefined

    async function* exchange(run: Run): AsyncGenerator<Frame> {
      const opened = toDuplexLike(await open(run), 'fromDuplex: what open returns')
      const source = framesOf(opened)
      let failure: { thrown: unknown } | undefined
      let terminal: Frame | undefined
      let broken: Frame | undefined

      function report(thrown: unknown): void {
        broken ??= createHarnessErrorFrame(thrown, 'duplex')
        over.abort()
      }

      async function* request(): AsyncGenerator<Frame> {
        try {
          const last = yield* beforeTerminal(input)
          if (last.type === 'ABORT') unbilled = usageOf(last)
          yield last
          if (last.type !== 'END' || !takesSteering || !run.inbox?.watch) return
          steering.begin(run, port, report)
          await new Promise<void>((resolve) => onAbort(over.signal, resolve))
        } catch (thrown) {
          failure = { thrown }
          over.abort()
        }
      }

      const port = connect(opened, report)
      joinCaller(port, () => run)
      const takesSteering = (stage.takesSteering = options.steering ?? port.takesSteering ?? false)
      createSink(port, over.signal)(request())
      const stopListening = onAbort(run.signal, () => port.write(cancel()))
      try {
        for await (const frame of abortable(source, over.signal)) {
          if (isTerminal(frame)) {
            terminal = frame
            break
          }
          steering.add(frame)
          yield frame
        }
      } catch (thrown) {
        report(thrown)
      } finally {
        stopListening()
        if (!terminal) port.write(abort())
        over.abort()
      }
      if (failure && !terminal) throw failure.thrown
      yield terminal ?? broken ?? truncated('duplex')
    }

    return superviseRun(exchange, outer, {
      ending: (terminal) =>
        withUntaken(steering.end(), terminal && withUsage(terminal, usageOf(terminal) ?? unbilled), false),
      onClose: () => over.abort(),
    })
  }

  // Unless the options say so, whether it takes steering is known once a duplex has been opened.
  const stage = Object.assign(call, { takesSteering: options.steering })
  return stage
}

/** Passes on a request but for its terminal, which it returns. */
async function* beforeTerminal(input: FrameInput): AsyncGenerator<Frame, Terminal> {
  for await (const frame of input) {
    if (isTerminal(frame)) return frame
    yield frame
  }
  return end()
}
