/** Puts a parser in the place of a reply's TEXT frames. */
import { followText } from '../core/follow-text.ts'
import type { Run } from '../core/types.ts'
import { isReplyEvent } from '../frames/extras.ts'
import { endsOutput, isProvisional } from '../frames/guards.ts'
import type { Frame, Frames } from '../frames/types.ts'
import type { Cursor, Parser } from './cursor.ts'

/** One unbroken stretch of a model's text. */
export interface Passage {
  cursor: Cursor
  emit(frame: Frame): void
  /** What the same reply held before it. */
  follows: 'nothing' | 'reasoning' | 'output'
}

/** `parse` must read its passage to the end. What it holds leaves before a call, a STEP, a terminal or a throw. */
export async function* parseText(
  reply: Frames,
  parse: (passage: Passage) => Parser,
  run: Run | undefined,
): AsyncGenerator<Frame> {
  const ready: Frame[] = []
  const words = followText()
  const take = (): Frame[] => ready.splice(0).flatMap((frame) => words.write(frame) ?? frame)
  let open: { cursor: Cursor; parser: Parser } | undefined
  let follows: Passage['follows'] = 'nothing'

  function read(piece: string): void {
    if (!open) {
      const cursor = { unread: '' }
      open = { cursor, parser: parse({ cursor, follows, emit: (frame) => void ready.push(frame) }) }
      follows = 'output'
    }
    open.cursor.unread += piece
    open.parser.next()
    if (ready.length === 0) run?.keepAlive?.()
  }

  function close(ending: Cursor['ending']): void {
    if (!open) return
    open.cursor.ending = ending
    open.parser.next()
    open = undefined
  }

  function pass(frame: Frame): void {
    if (frame.type === 'RESET') open = undefined
    if (endsOutput(frame)) {
      close(isFinished(frame) ? 'whole' : 'cut')
      follows = 'nothing'
    } else if (frame.type === 'REASONING' && frame.content.opaque === undefined) {
      if (follows === 'nothing') follows = 'reasoning'
    } else if (isProvisional(frame) && !isReplyEvent(frame)) {
      close('cut')
      follows = 'output'
    }
    ready.push(frame)
  }

  try {
    for await (const frame of reply) {
      words.read(frame)
      if (frame.type === 'TEXT') read(frame.content.text)
      else pass(frame)
      for (const each of take()) yield each
    }
  } catch (thrown) {
    close('cut')
    yield* [...take(), ...words.end()]
    throw thrown
  }
  close('cut')
  yield* [...take(), ...words.end()]
}

function isFinished({ type, content }: Frame): boolean {
  return (type === 'STEP' || type === 'END') && ['end', 'tool_use'].includes(content?.reason ?? 'end')
}
