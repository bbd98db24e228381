import { isDeepStrictEqual } from 'node:util'
import { FrameType, type Frame, type FrameInput } from '../frames/types.ts'
import { isPiece, joinPieces } from '../frames/pieces.ts'
import { contrast, show, showFrame } from './show.ts'

/** A type alone matches any frame of that type. A frame matches one whose content has at least its fields. */
export type ExpectedFrame = Frame | FrameType

export interface AssertFramesOptions {
  /** Every frame, split and field counts. A type alone still matches any one frame of that type. Default: false. */
  exact?: boolean
}

const CONTEXT_LINES = 3

function kindOf(frame: ExpectedFrame): string {
  if (typeof frame === 'string') return frame
  return frame.type === 'TOOL' && frame.content.phase === 'input' ? 'arguments' : frame.type
}

/** STATE, EVENT and pieces of arguments count only when one of their kind is expected. */
export function mattersTo(expected: readonly ExpectedFrame[]): (frame: Frame) => boolean {
  const named = expected.map(kindOf)
  const skipped = ['STATE', 'EVENT', 'arguments'].filter((kind) => !named.includes(kind))
  return (frame) => !skipped.includes(kindOf(frame))
}

/** Joins the pieces, and throws for what is neither a frame nor a type. */
export function normalize(expected: readonly ExpectedFrame[]): ExpectedFrame[] {
  const joined: ExpectedFrame[] = []
  for (const each of expected) {
    if (typeof each !== 'string') {
      const last = typeof joined.at(-1) === 'object' ? [joined.pop() as Frame] : []
      joined.push(...joinPieces([...last, each]))
    } else if (each in FrameType) joined.push(each)
    else throw new TypeError(`${show(each)} is not a frame type. For words, use text(${show(each)})`)
  }
  return joined
}

export function matches(actual: Frame, expected: ExpectedFrame): boolean {
  if (typeof expected === 'string') return actual.type === expected
  const has = ([key, value]: [string, unknown]): boolean =>
    isDeepStrictEqual(Reflect.get(actual.content ?? {}, key), value)
  return actual.type === expected.type && Object.entries(expected.content ?? {}).every(has)
}

function equals(actual: Frame, expected: ExpectedFrame): boolean {
  return matches(actual, expected) && (typeof expected === 'string' || matches(expected, actual))
}

/** An error that shows the frames that matched, and then the two that differ. */
export function mismatch(matched: Frame[], actual: Frame | string, expected: ExpectedFrame | undefined): Error {
  let wanted = typeof expected === 'object' ? showFrame(expected) : (expected ?? 'no more frames')
  let got = typeof actual === 'object' ? showFrame(actual) : actual
  if (typeof actual === 'object' && typeof expected === 'object' && isPiece(actual) && isPiece(expected)) {
    const [one, other] = contrast(expected.content.text, actual.content.text)
    if (one !== other) [wanted, got] = [`${expected.type} ${show(one)}`, `${actual.type} ${show(other)}`]
  }
  const before = matched.slice(-CONTEXT_LINES).map((frame) => `             ${showFrame(frame)}`)
  const lines = [`Frame ${matched.length + 1} differs:`, ...before, `  expected   ${wanted}`, `  but got    ${got}`]
  return new Error(lines.join('\n'))
}

/**
 * Reads `actual` to its end, and throws unless it is `expected`. By default it does not matter where text was split,
 * a frame may have more fields, and STATE, EVENT and pieces of arguments count only when one of their kind is expected.
 *
 * @example
 * await assertFrames(scripted(['Hel', 'lo'])([text('Hi')]), [text('Hello'), 'STEP', 'END'])
 */
export async function assertFrames(
  actual: FrameInput,
  expected: readonly ExpectedFrame[],
  { exact = false }: AssertFramesOptions = {},
): Promise<void> {
  const joined = normalize(expected)
  const wanted = exact ? expected : joined
  const matters = exact ? () => true : mattersTo(expected)
  const agrees = exact ? equals : matches
  const read: Frame[] = []
  for await (const frame of actual) if (matters(frame)) read.push(frame)
  const frames = exact ? read : joinPieces(read)
  for (let index = 0; index < Math.max(frames.length, wanted.length); index++) {
    const [frame, want] = [frames[index], wanted[index]]
    if (!frame || !want || !agrees(frame, want)) throw mismatch(frames.slice(0, index), frame ?? 'no more frames', want)
  }
}
