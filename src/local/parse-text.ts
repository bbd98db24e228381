/** Puts a parser in the place of a reply's TEXT frames. */
import type { Run } from '../core/types.ts'
import { isProvisional } from '../frames/guards.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { endsOutput } from '../stages/committed.ts'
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
    } else if (isProvisional(frame)) {
      close('cut')
      follows = 'output'
    }
    ready.push(frame)
  }

  try {
    for await (const frame of reply) {
      if (frame.type === 'TEXT') read(frame.content.text)
      else pass(frame)
      for (const each of ready.splice(0)) yield each
    }
  } catch (thrown) {
    close('cut')
    yield* ready
    throw thrown
  }
  close('cut')
  yield* ready
}

function isFinished({ type, content }: Frame): boolean {
  return (type === 'STEP' || type === 'END') && ['end', 'tool_use'].includes(content?.reason ?? 'end')
}
