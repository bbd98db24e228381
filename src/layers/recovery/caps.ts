/** Lower caps on the output. One that follows from the size of a prompt is no lesson for other conversations. */
import { capOf, endsOf, leastCapIn, promptTokens, type Lessons } from './lessons.ts'
import type { Repair, Situation } from './situation.ts'

const LEAST_GUESS = 256

export function lowerCaps(situation: Situation): Repair[] {
  const message = 'The cap on the output was lowered to what the provider allows'
  return lessonsFor(situation).map((lessons) => ({ kind: 'output_cap', message, lessons }))
}

function lessonsFor({ failure: { kind, refusal }, given, sent, info }: Situation): Lessons[] {
  const { cause, limit } = refusal ?? {}
  const cap = Math.min(capOf(sent, info), info?.maxOutputTokens ?? Infinity)
  const prompt = promptTokens(sent)
  const { length } = given.messages
  const roomFor = (tokens: number, leastCap: number): Lessons => ({
    room: { tokens: tokens + prompt, leastCap, length, digest: endsOf(given.messages, length) },
  })

  if (kind === 'quota') return limit ? [{ affordableTokens: limit }] : []
  if (kind === 'context_overflow') {
    if (!limit) return []
    // The service named only its window. A prompt that is sure to fit leaves the cap to blame.
    if (cause === 'context') return prompt < limit / 2 && prompt + cap > limit ? [{ totalTokens: limit }] : []
    const { window = limit + prompt } = refusal!
    const isSmall = cap > window / 2
    return [
      { ...roomFor(limit, leastCapIn(window)), ...(isSmall && { totalTokens: Math.max(window, limit + prompt) }) },
    ]
  }
  if (cause === 'allowance' && limit) return prompt * 0.6 < limit ? [{ totalTokens: limit }] : []
  // A limit that is refused too may be the whole window.
  const top = Math.min(cap, limit ?? cap)
  const guesses = [top / 4, top / 16].map(Math.floor).filter((guess) => guess >= LEAST_GUESS)
  return [
    ...(limit ? [{ maxTokens: limit }] : []),
    ...guesses.map((guess) => (prompt < guess ? { maxTokens: guess } : roomFor(guess, guess))),
  ]
}
