import { createHarnessErrorFrame, truncated } from '../frames/errors.ts'
import { abort, cancel, end } from '../frames/factories.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import { abortable, iteratorOf } from '../streams/abortable.ts'
import { onAbort } from '../streams/signals.ts'
import { assertFunction } from './checks.ts'
import { assertDuplex, connect, createSink, framesOf, type DuplexLike } from './ports.ts'
import { supervise } from './supervise.ts'
import type { Run, Stage } from './types.ts'

/** How long a duplex has to answer a CANCEL with its last frames. */
const GRACE_MS = 300

/**
 * A stage from anyone's duplex. Each call opens one, sends the request and an END, and reads to the terminal.
 * A stop reaches the duplex through `run.signal`, as a frame if its sink has `write`, and by closing its source.
 */
export function fromDuplex(open: (run: Run) => DuplexLike | Promise<DuplexLike>): Stage {
  assertFunction(open, 'fromDuplex: open')

  async function* exchange(input: FrameInput, run: Run): AsyncGenerator<Frame> {
    const opened = await open(run)
    assertDuplex(opened, 'fromDuplex: what open returns')
    const source = framesOf(opened)
    const over = new AbortController()
    let failure: { thrown: unknown } | undefined
    let terminal: Frame | undefined
    let broken: Frame | undefined
    let timer: NodeJS.Timeout | undefined

    async function* request(): AsyncGenerator<Frame> {
      try {
        for await (const frame of input) {
          yield frame
          if (isTerminal(frame)) return
        }
        yield end()
      } catch (thrown) {
        failure = { thrown }
        over.abort()
      }
    }

    function report(thrown: unknown): void {
      broken ??= createHarnessErrorFrame(thrown, 'duplex')
      over.abort()
    }

    const port = connect(opened, report)
    createSink(port, over.signal)(request())
    const stopListening = onAbort(run.signal, () => {
      port.write(cancel())
      timer = setTimeout(() => over.abort(), GRACE_MS)
    })
    try {
      for await (const frame of abortable(source, over.signal)) {
        if (isTerminal(frame)) {
          terminal = frame
          break
        }
        yield frame
      }
    } catch (thrown) {
      report(thrown)
    } finally {
      stopListening()
      clearTimeout(timer)
      if (!terminal) port.write(abort())
      over.abort()
    }
    if (failure && !terminal) throw failure.thrown
    yield terminal ?? broken ?? truncated('duplex')
  }

  return (input, run) => supervise((signal) => exchange(input, { ...run, signal }), { signal: run?.signal })
}

/** The frames of a duplex's next exchange, terminal included. The duplex stays open. */
export async function* nextExchange({ source }: { source: Frames }): AsyncGenerator<Frame> {
  const iterator = iteratorOf(source)
  for (let next = await iterator.next(); !next.done; next = await iterator.next()) {
    yield next.value
    if (isTerminal(next.value)) return
  }
}
