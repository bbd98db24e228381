import { text, type Frame, type Stage } from 'it-harness'

export interface SentenceOptions {
  /** A longer sentence is cut, at a space where it has one: 400 characters by default. */
  maxLength?: number
  /** Words whose full stop ends no sentence. By default a few English titles, such as `Dr.`, and `e.g.` and `i.e.` */
  abbreviations?: readonly string[]
  /** `'en'` by default. Its rules serve most scripts. */
  locale?: string
}

const ABBREVIATIONS = ['Mr.', 'Mrs.', 'Ms.', 'Dr.', 'Prof.', 'St.', 'vs.', 'e.g.', 'i.e.']

/** Frames that go by while a sentence is incomplete. */
const PASSING = new Set<string>(['AUDIO', 'EVENT', 'STATE', 'PARAM'])

/**
 * A stage that gives TEXT in whole sentences, as speech synthesis and captions want it. Joined, they are the text as it
 * came. A sentence leaves at the first letter of the next, or with whatever ends the text, such as a call or a STEP.
 *
 * @example
 * const spoken = chain(model, sentences(), stage({ TEXT: async (frame) => [frame, audio(await speak(frame.content.text))] }))
 */
export function sentences({
  maxLength = 400,
  abbreviations = ABBREVIATIONS,
  locale = 'en',
}: SentenceOptions = {}): Stage {
  if (!(Number.isInteger(maxLength) && maxLength >= 2)) {
    throw new RangeError(`sentences: maxLength must be a whole number of 2 or more, not ${maxLength}`)
  }
  const segmenter = new Intl.Segmenter(locale, { granularity: 'sentence' })

  /** Whether this ends in a sentence's end, and not in a title or the number of a list's item. */
  function isSentence(words: string): boolean {
    const last = words.trimEnd().split(/[\s(]/).at(-1)!
    return /[\p{L}\p{N}]/u.test(words) && !/^\s*\d+\.\s*$/.test(words) && !abbreviations.includes(last)
  }

  /** The length of the first chunk, or 0 while more text could change it. */
  function firstLength(held: string, isComplete: boolean): number {
    const window = held.slice(0, maxLength + 1)
    for (const { index, segment } of segmenter.segment(window)) {
      // Only a letter shows whether the full stop before it ended a sentence.
      const isSure = /\S/.test(segment) && (isComplete || /\p{L}/u.test(window.slice(index)))
      if (index > 0 && isSure && isSentence(window.slice(0, index))) return index
    }
    if (held.length <= maxLength) return isComplete ? held.length : 0
    const isInPair = held.codePointAt(maxLength - 1)! > 0xffff
    return window.lastIndexOf(' ', maxLength - 1) + 1 || maxLength - Number(isInPair)
  }

  return async function* (input) {
    let held = ''

    function* ready(isComplete: boolean): Generator<Frame> {
      for (let length; (length = firstLength(held, isComplete)) > 0;) {
        const sentence = held.slice(0, length)
        held = held.slice(length)
        yield text(sentence)
      }
    }

    try {
      for await (const frame of input) {
        if (frame.type === 'TEXT') held += frame.content.text
        else if (frame.type === 'RESET') held = ''
        if (!PASSING.has(frame.type)) yield* ready(frame.type !== 'TEXT')
        if (frame.type !== 'TEXT') yield frame
      }
    } catch (thrown) {
      yield* ready(true)
      throw thrown
    }
    yield* ready(true)
  }
}
