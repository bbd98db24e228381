/** The same text in other pieces. */
import type { Frame } from './types.ts'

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

/** Cuts a piece after these numbers of characters. A surrogate pair is one character. */
function cut(frames: Frame[], index: number, offsets: number[]): Frame[] {
  const piece = frames[index] as Piece
  const characters = Array.from(piece.content.text)
  const parts = [0, ...offsets].map((from, at) => withText(piece, characters.slice(from, offsets[at]).join('')))
  return frames.toSpliced(index, 1, ...parts)
}

/** Cuts each piece at every `size`th character, but makes only `count` of those cuts in any one version of the frames. */
export function splitsOf(frames: Frame[], size = 1, count = 1): Frame[][] {
  return frames.flatMap((frame, index) => {
    const length = isPiece(frame) ? Array.from(frame.content.text).length : 0
    const offsets = Array.from({ length: Math.ceil(length / size) - 1 }, (_, at) => (at + 1) * size)
    const versions: Frame[][] = []
    for (let at = 0; at < offsets.length; at += count) versions.push(cut(frames, index, offsets.slice(at, at + count)))
    return versions
  })
}
