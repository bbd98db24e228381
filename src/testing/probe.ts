import { duplex } from '../core/duplex.ts'
import { connect, framesOf, toDuplexLike, type AnyDuplex } from '../core/foreign.ts'
import { promptFrames, type Prompt } from '../core/request.ts'
import type { Stage } from '../core/types.ts'
import type { Frame } from '../frames/types.ts'
import { matches, mattersTo, mismatch, normalize, type ExpectedFrame } from './assert-frames.ts'
import { continues, isPiece, withText } from '../frames/pieces.ts'
import { createReader } from './reader.ts'
import { showFrame } from './show.ts'
import { TIMEOUT_MS } from './waiting.ts'

/** A type alone matches all the text that comes, which may be endless. */
const MAX_PIECES = 10_000

const SILENT = 'silence'
const ENDED = 'the end of the source'

export interface Probe {
  /** Writes frames. A string is a TEXT frame, and a request needs its `end()`. */
  send(...input: Prompt[]): void
  /** Ends the input, or with an error fails it. */
  end(error?: Error): void
  /** The next frame, whatever it is. */
  next(): Promise<Frame>
  /** Reads these frames and no more, matching them as `assertFrames` does. */
  expect(...frames: ExpectedFrame[]): Promise<void>
  /** Throws if a frame is ready or the source has ended. It waits for no timer and no I/O. */
  expectSilence(): Promise<void>
  /** Throws unless the source ends with no further frame. */
  expectEnd(): Promise<void>
  /** Leaves, as a reader that breaks does. */
  close(): Promise<void>
}

/**
 * Drives a duplex, or a stage opened as one, by hand. It reads only when asked, so between calls the reader is stalled.
 * It waits `timeoutMs` for each frame, 2 seconds by default.
 *
 * @example
 * const line = probe(scripted({ text: 'Wait', hang: true }))
 * line.send('Hi', end())
 * await line.expect(text('Wait'))
 * line.send(cancel())
 * await line.expect('ABORT')
 */
export function probe(target: AnyDuplex | Stage, { timeoutMs = TIMEOUT_MS }: { timeoutMs?: number } = {}): Probe {
  const opened = toDuplexLike(
    typeof target === 'function' ? duplex(target) : target,
    'probe: the target, unless it is a stage,',
  )
  let failure: { thrown: unknown } | undefined
  const port = connect(opened, (thrown) => (failure ??= { thrown }))
  const reader = createReader(framesOf(opened))

  /** A frame, or in words why there is none. */
  async function read(matters: (frame: Frame) => boolean, ms = timeoutMs): Promise<Frame | string> {
    for (;;) {
      const reading = await reader.read(ms)
      if (reading === 'silent' && failure) throw failure.thrown
      if (typeof reading === 'string') return reading === 'ended' ? ENDED : SILENT
      if ('thrown' in reading) throw reading.thrown
      if (matters(reading.frame)) return reading.frame
    }
  }

  /** Joins pieces until they are as long as the expected text, and puts back what goes beyond it. */
  async function readLike(
    expected: ExpectedFrame,
    matters: (frame: Frame) => boolean,
    isLast: boolean,
  ): Promise<Frame | string> {
    const first = await read(matters)
    if (typeof first === 'string' || !isPiece(first)) return first
    const wanted = typeof expected === 'object' && continues(first, expected) ? expected.content.text : undefined
    let { text } = first.content
    for (
      let count = 1;
      wanted === undefined ? count < MAX_PIECES : wanted !== text && wanted.startsWith(text);
      count++
    ) {
      const more = await read(matters, wanted === undefined && isLast ? 0 : timeoutMs)
      if (typeof more === 'string') break
      if (!continues(first, more)) {
        reader.unread(more)
        break
      }
      text += more.content.text
    }
    if (wanted === undefined || wanted === text || !text.startsWith(wanted)) return withText(first, text)
    reader.unread(withText(first, text.slice(wanted.length)))
    return withText(first, wanted)
  }

  async function expect(...frames: ExpectedFrame[]): Promise<void> {
    const matched: Frame[] = []
    const all = normalize(frames)
    for (const expected of all) {
      const actual = await readLike(expected, mattersTo(frames), matched.length === all.length - 1)
      if (typeof actual === 'string' || !matches(actual, expected)) throw mismatch(matched, actual, expected)
      matched.push(actual)
    }
  }

  async function expectNothing(wanted: string, ms: number): Promise<void> {
    const actual = await read(mattersTo([]), ms)
    if (actual !== wanted)
      throw new Error(`Expected ${wanted}, but got ${typeof actual === 'string' ? actual : showFrame(actual)}`)
  }

  return {
    send: (...input) => input.flatMap(promptFrames).forEach((frame) => port.write(frame)),
    end: (error) => port.end(error),
    async next() {
      const actual = await read(() => true)
      if (typeof actual === 'string') throw new Error(`Expected a frame, but got ${actual}`)
      return actual
    },
    expect,
    expectSilence: () => expectNothing(SILENT, 0),
    expectEnd: () => expectNothing(ENDED, timeoutMs),
    async close() {
      await reader.close(timeoutMs)
      port.end()
    },
  }
}
