/** The same text in other pieces. */
import type { Frame } from '../frames/types.ts'

type Piece = Frame & { content: { text: string } }

/** Text, reasoning or arguments that may be cut anywhere. Opaque data closes its reasoning, so that stays whole. */
export function isPiece(frame: Frame): frame is Piece {
  if (frame.type === 'REASONING') return frame.content.opaque === undefined
  return frame.type === 'TEXT' || (frame.type === 'TOOL' && frame.content.phase === 'input')
}

export function withText(piece: Piece, text: string): Frame {
  return { ...piece, content: { ...piece.content, text } } as Frame
}

export function continues(piece: Piece, next: Frame): next is Piece {
  const idOf = ({ content }: Frame): unknown => (content as { id?: string }).id
  return isPiece(next) && next.type === piece.type && idOf(next) === idOf(piece)
}

/** Joins adjacent pieces, and drops empty ones. */
export function joinPieces(frames: Iterable<Frame>): Frame[] {
  const joined: Frame[] = []
  for (const frame of frames) {
    const last = joined.at(-1)
    if (last && isPiece(last) && continues(last, frame)) {
      joined[joined.length - 1] = withText(last, last.content.text + frame.content.text)
    } else if (!isPiece(frame) || frame.content.text !== '') joined.push(frame)
  }
  return joined
}

/** Cuts each piece into lengths of `size` characters. A surrogate pair is one character. */
export function chop(frames: Frame[], size: number): Frame[] {
  const lengths = new RegExp(`.{1,${size}}`, 'gsu')
  return frames.flatMap((frame) =>
    isPiece(frame) ? (frame.content.text.match(lengths) ?? []).map((part) => withText(frame, part)) : frame,
  )
}

/** Every way to cut one of the pieces in two. */
export function* singleSplits(frames: Frame[]): Generator<Frame[]> {
  for (const [index, frame] of frames.entries()) {
    if (!isPiece(frame)) continue
    const { text } = frame.content
    let offset = 0
    for (const character of text) {
      offset += character.length
      if (offset === text.length) break
      yield frames.toSpliced(index, 1, withText(frame, text.slice(0, offset)), withText(frame, text.slice(offset)))
    }
  }
}
