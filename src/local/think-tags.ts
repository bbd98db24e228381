import { answer, requestFrames } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { reasoning, reset, text } from '../frames/factories.ts'
import { advance, peek, seek, take, takeSpace, type Cursor, type Parser } from './cursor.ts'
import { parseText, type Passage } from './parse-text.ts'
import { createQuoting } from './quoting.ts'

export interface ThinkTagsOptions {
  /** The name of the tag: `think` by default. */
  tag?: string
  /**
   * Whether the model's template writes the opening tag, so that a reply starts in the middle of its thoughts.
   * By default that shows only at the closing tag: a RESET then retracts the text, which comes again as REASONING.
   * With `true` it streams as REASONING from the start. With `false` a closing tag alone is ordinary text.
   */
  opened?: boolean
}

interface Tags {
  open: string
  close: string
}

/**
 * A model layer that turns the `<think>...</think>` at the start of a reply into REASONING. A tag that is never closed
 * makes the rest of the reply reasoning. Tags later in the answer are left as text.
 */
export function thinkTags({ tag = 'think', opened }: ThinkTagsOptions = {}): Layer {
  if (typeof tag !== 'string' || !/^[^\s<>]+$/.test(tag)) {
    throw new TypeError(`thinkTags: tag must be a name such as "think", not ${JSON.stringify(tag)}`)
  }
  const tags = { open: `<${tag}>`, close: `</${tag}>` }
  return (inner) =>
    answer((request, run) => {
      // With thinking off, or under a grammar, even such a template may get a reply that has no thoughts.
      const mayNotThink = request.params.reasoning === false || request.params.outputSchema !== undefined
      const isOpened = opened && mayNotThink ? undefined : opened
      return parseText(inner(requestFrames(request), run), (passage) => readReply(passage, tags, isOpened), run)
    })
}

function* readReply(passage: Passage, tags: Tags, opened: boolean | undefined): Parser {
  const { cursor, emit, follows } = passage
  if (follows !== 'output') {
    const space = yield* takeSpace(cursor)
    // After reasoning that the server has parsed, the template's tag is closed already.
    const isOpened = follows === 'nothing' && opened
    if ((yield* take(cursor, tags.open)) || isOpened) yield* readThoughts(passage, tags)
    // Thoughts are prose. In JSON or markup, a closing tag is data.
    else if (isOpened === undefined && !(yield* startsData(cursor, tags))) yield* watchForClose(passage, tags, space)
    else if (space !== '') emit(text(space))
  }
  yield* seek(cursor, [], (piece) => emit(text(piece)))
}

function* startsData(cursor: Cursor, { close }: Tags): Parser<boolean> {
  while (close.startsWith(cursor.unread) && cursor.unread !== close && !cursor.ending) yield
  return /^[[{<]/.test(cursor.unread) && !cursor.unread.startsWith(close)
}

function* readThoughts(passage: Passage, { close }: Tags): Parser {
  const { cursor, emit } = passage
  let last = ''
  const think = (piece: string): void => {
    last = piece.at(-1)!
    emit(reasoning(piece))
  }
  yield* takeSpace(cursor)
  while (yield* seek(cursor, [close], think)) {
    advance(cursor, close.length)
    const isQuoted = /[`"']/.test(last) && (yield* peek(cursor)) === last
    if (!isQuoted) return yield* skipGap(passage)
    think(close)
  }
}

/** Passes text on, and takes it back if a closing tag shows that it was thoughts. */
function* watchForClose(passage: Passage, { open, close }: Tags, space: string): Parser {
  const { cursor, emit } = passage
  const quoting = createQuoting()
  let said = ''
  let last = ''
  const say = (piece: string): void => {
    said += piece
    last = piece.at(-1)!
    quoting.add(piece)
    emit(text(piece))
  }
  if (space !== '') say(space)
  for (let tag; (tag = yield* seek(cursor, [open, close], say));) {
    advance(cursor, tag.length)
    // A tag that is spoken of follows a space or a bracket. One that ends thoughts follows their last word or line.
    const isMentioned = quoting.isQuoted() || /[ \t([*_/]/.test(last)
    if (tag === close && !isMentioned) {
      if (said !== '') emit(reset({ reason: 'thinking' }))
      if (said.trim() !== '') emit(reasoning(said.trimStart()))
      return yield* skipGap(passage)
    }
    say(tag)
    if (tag === open && !isMentioned) return
    // The closing tag of a pair that is shown belongs to it.
    if (tag === open && !quoting.isQuoted() && (yield* seek(cursor, [close], say))) say(advance(cursor, close.length))
  }
}

/** Drops the space between the thoughts and the answer, but not the indentation of the answer's first line. */
function* skipGap({ cursor, emit }: Passage): Parser {
  const lines = (yield* takeSpace(cursor)).split('\n')
  if (lines.length > 1 && lines.at(-1) !== '' && cursor.unread !== '') emit(text(lines.at(-1)!))
}
