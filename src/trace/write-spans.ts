import { randomBytes } from 'node:crypto'
import { closeSync } from 'node:fs'
import type { ModelRequest } from '../core/request.ts'
import type { Run } from '../core/types.ts'
import type { Rewrite } from '../extensions/rewrites.ts'
import { describeError } from '../frames/errors.ts'
import type { Frame } from '../frames/types.ts'
import { appendLine, createLines } from '../storage/line-files.ts'
import type { Clock } from '../streams/clock.ts'
import { onAbort } from '../streams/signals.ts'
import { createDigester, keptFrame } from './outlines.ts'
import { TRACE, type Closing, type Fact, type Opening, type Seen } from './trace-file.ts'
import { toWritable } from '../frames/writable.ts'
import { createRequestWriter, type Words } from './write-requests.ts'

/** No method throws. One that cannot write ends the trace. */
export interface OpenSpan {
  id: number
  add(frame: Frame, isWhole: boolean): void
  request(request: ModelRequest, run: Run | undefined, words: Words): void
  /** The model's own reply to the span's next request. */
  reply(frames: Frame[]): void
  rewrite(rewrite: Rewrite, isWhole: boolean): void
  /** Gives the function that ends the wait. */
  wait(what: string): () => void
  /** Marks the span as stopped, as its signal does. */
  cancel(): void
  close(closing?: Closing): void
}

export interface SpanWriter {
  /** `ids` holds the numbers of the frames that the run has seen. */
  open(opening: Opening, ids: WeakMap<Frame, number>, signal: AbortSignal | undefined): OpenSpan
  close(): void
}

export function createSpanWriter(path: string, clock: Clock): SpanWriter {
  const started = clock.now()
  const counts = { spans: 0, frames: 0 }
  const key = randomBytes(32)
  const describeRequest = createRequestWriter()
  let descriptor: number | undefined = createLines(path, TRACE)

  function close(): void {
    if (descriptor !== undefined) closeSync(descriptor)
    descriptor = undefined
  }

  function open(opening: Opening, ids: WeakMap<Frame, number>, signal: AbortSignal | undefined): OpenSpan {
    const span = ++counts.spans

    function write(describe: () => Fact | Fact[]): void {
      if (descriptor === undefined) return
      try {
        const at = Math.round((clock.now() - started) * 1000) / 1000
        for (const fact of [describe()].flat()) appendLine(descriptor, { at, span, ...fact })
      } catch (thrown) {
        close()
        process.emitWarning(`The trace ${path} ends here, and the run goes on: ${describeError(thrown)}`)
      }
    }

    function watcher(): (frame: Frame, isWhole: boolean) => Seen {
      const digestAt = createDigester(key)
      return (frame, isWhole) => {
        if (!ids.has(frame)) ids.set(frame, ++counts.frames)
        const written = toWritable(frame)
        return { id: ids.get(frame)!, ...keptFrame(written, isWhole), digest: digestAt(written) }
      }
    }

    function seeAll(frames: Frame[], isWhole: boolean): Seen[] {
      const see = watcher()
      return frames.map((frame) => see(frame, isWhole))
    }

    let isCancelled = false
    function cancel(): void {
      if (!isCancelled) write(() => ({ type: 'cancel' }))
      isCancelled = true
    }

    const see = watcher()
    write(() => ({ type: 'open', ...opening }))
    const stopListening = onAbort(signal, cancel)
    return {
      id: span,
      add: (frame, isWhole) => write(() => ({ type: 'frame', ...see(frame, isWhole) })),
      request: (...request) => write(() => describeRequest(...request)),
      reply: (frames) => write(() => ({ type: 'reply', frames: seeAll(frames, true) })),
      rewrite: ({ by, before, after }, isWhole) =>
        write(() => ({ type: 'rewrite', by, before: seeAll(before, isWhole), after: seeAll(after, isWhole) })),
      wait(what) {
        write(() => ({ type: 'wait', what }))
        return () => write(() => ({ type: 'resume' }))
      },
      cancel,
      close(closing) {
        stopListening()
        write(() => ({ type: 'close', ...closing }))
      },
    }
  }

  return { open, close }
}
