import { frameTypes } from '../frames/declared.ts'
import { end, step } from '../frames/factories.ts'
import { CANCELLED_OUTPUT } from '../frames/fold.ts'
import { isFrame, isTerminal } from '../frames/guards.ts'
import type { Frame, FrameInput, FrameType, Terminal } from '../frames/types.ts'
import { assertFunction } from './checks.ts'
import { OpenCalls } from './finished-calls.ts'
import { followText } from './follow-text.ts'
import { likelyMeant } from './spelling.ts'
import { superviseRun } from './supervise.ts'
import type { Run, Stage } from './types.ts'
import { followUsage } from './usage-frames.ts'

/** What takes a frame's place: one frame, several, none (`null` or `[]`), or itself (nothing returned). */
export type Replacement = Frame | FrameInput | null | undefined | void

export type Handlers<Context = any> = {
  [Type in FrameType]?: (frame: Frame<Type>, run: Run<Context> | undefined) => Replacement | Promise<Replacement>
}

type Handler = (frame: Frame, run: Run | undefined) => Replacement | Promise<Replacement>

/**
 * A transform from handlers by frame type. Other frames pass. A terminal that a handler gives ends the stream and
 * closes upstream. The END handler also runs when the input ends without a terminal, so it can flush what was held back.
 * Behind a TEXT handler, citations move with their words.
 * The usage of a frame that is dropped goes on the terminal. For state, give a function that makes the handlers: it runs once per call.
 *
 * @example
 * const shout = stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })
 */
export function stage<Context = any>(
  handlers: Handlers<Context> | ((run: Run<Context> | undefined) => Handlers<Context>),
): Stage<Context> {
  if (typeof handlers !== 'function') assertHandlers(handlers)

  async function* transform(input: FrameInput, run?: Run<Context>): AsyncGenerator<Frame> {
    const table = (typeof handlers === 'function' ? assertHandlers(handlers(run)) : handlers) as Record<string, Handler>
    const calls = new OpenCalls(run)
    const dropped = followUsage()
    const words = table.TEXT && followText()
    const mend = (frames: Frame[]): Frame[] => frames.flatMap((frame) => words?.write(frame) ?? frame)
    let isOpen = true
    let last: Frame[] | undefined

    reading: for await (const frame of input) {
      isOpen = !isTerminal(frame) && frame.type !== 'CANCEL'
      dropped.read(frame)
      words?.read(frame)
      const returned = table[frame.type]?.(frame, run)
      const replacement = returned instanceof Promise ? await returned : returned
      if (replacement === undefined || isFrame(replacement)) {
        if (replacement && replacement !== frame) assertWellMade(replacement, frame.type)
        const given = dropped.give(replacement ?? frame)
        if (isOpen && isTerminal(given)) {
          last = endEarly(given, calls)
          break
        }
        calls.add(given)
        const mended = words?.write(given)
        if (mended) yield* mended
        else yield given
        continue
      }
      for await (const each of framesFrom(replacement, frame.type)) {
        const given = dropped.give(each)
        if (isOpen && isTerminal(given)) {
          last = endEarly(given, calls)
          break reading
        }
        calls.add(given)
        const mended = words?.write(given)
        if (mended) yield* mended
        else yield given
        // The input's own terminal may be one of many, as from a duplex, so it does not close the input.
        if (isTerminal(given)) break
      }
    }

    // Upstream is closed by now, so nothing of it runs on while the reader takes its time.
    if (last) return yield* mend(last)
    if (isOpen && table.END && !run?.signal?.aborted) {
      // An END that the input never gave stays out, or a reply that was cut short would pass for a whole one.
      for await (const given of framesFrom(await table.END(end(), run), 'END')) {
        if (given.type !== 'END') yield* mend([dropped.give(given)])
        if (isTerminal(given)) break
      }
    }
    for (const frame of words?.end() ?? []) yield frame
  }

  return (input, run) => (run?.signal ? superviseRun((own) => transform(input, own), run) : transform(input, run))
}

/** The last frames of a reply that a handler cuts short. */
function endEarly(terminal: Terminal, calls: OpenCalls): Frame[] {
  if (terminal.type !== 'END' || terminal.content?.reason === 'tool_use') return [terminal]
  // After an END, a stage further on would run the calls that have no result, or leave them pending.
  const closing = calls.hasDraft() ? [step(terminal.content?.reason ?? 'end')] : []
  for (const frame of closing) calls.add(frame)
  return [...closing, ...calls.close(CANCELLED_OUTPUT), terminal]
}

async function* framesFrom(replacement: Replacement, type: string): AsyncGenerator<Frame> {
  if (replacement === null || replacement === undefined) return
  const isMany =
    typeof replacement === 'object' && (Symbol.iterator in replacement || Symbol.asyncIterator in replacement)
  for await (const given of isMany ? replacement : [replacement]) {
    // A terminal or a CANCEL may be written with no content.
    if (typeof (given as Frame | undefined)?.type !== 'string' || (!isFrame(given) && 'text' in given)) {
      throw new TypeError(`The ${type} handler must return frames, not ${describeMistake(given)}`)
    }
    assertWellMade(given, type)
    yield given
  }
}

/** Refuses a frame whose words would be lost or garbled without a sign. */
function assertWellMade(given: Frame, handled: string): void {
  const { type, content, text: beside } = given as { type: string; content?: { text?: unknown }; text?: unknown }
  let mistake: string | undefined
  if (type === 'text') mistake = 'a frame of the type "text", which is spelt TEXT'
  else if (type !== 'TEXT') return
  else if (typeof content?.text !== 'string') mistake = 'a TEXT frame whose content.text is not a string'
  else if (beside !== undefined && beside !== content.text) mistake = 'a frame with { text } beside its content'
  if (mistake) throw new TypeError(`The ${handled} handler returned ${mistake}. Write text(words)`)
}

function describeMistake(given: unknown): string {
  if (typeof given === 'string') return 'a bare string. Write text(words)'
  if ('text' in Object(given)) return "a frame's content, { text }. Write text(words)"
  return `${given === null ? 'null' : typeof given}. A frame has a type and a content`
}

function assertHandlers<Context>(handlers: Handlers<Context>): Handlers<Context> {
  const types = frameTypes()
  for (const [type, handler] of Object.entries(handlers)) {
    if (!types.includes(type)) {
      const meant = likelyMeant(type, types)
      const advice = meant ? `Did you mean ${meant}?` : 'Declare a type of your own with declareFrame.'
      throw new TypeError(`stage: ${type} is not a frame type. Use one of ${types.join(', ')}. ${advice}`)
    }
    if (handler !== undefined) assertFunction(handler, `stage: the ${type} handler`)
  }
  return handlers
}
