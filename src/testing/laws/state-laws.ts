/** The laws that compare one call with another: 3, 6 and 7. */
import { text } from '../../frames/factories.ts'
import { isProvisional, isText } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { isPiece, joinPieces, splitsOf } from '../../frames/pieces.ts'
import { difference } from './compare.ts'
import { findings, type Finding } from './examiner.ts'
import { begin, complete, type Setup, type Subject, type Trial } from './trial.ts'

/** Text up to this length is also cut in two at each offset, which gives the plainest example. */
const SHORT_TEXT = 32

/** The lengths of the pieces, and how many go in one call: a slow stage takes its time over each. */
const LENGTHS = [1, 3, 19]
const CUTS_PER_CALL = 32

/** Calls the stage again with the input of an earlier call. */
export async function repeat(subject: Subject, earlier: Trial, when: string, setup?: Setup): Promise<Finding[]> {
  const { output } = await complete(subject, earlier.input, setup)
  const problem = difference(output, earlier.output, { asides: (frames) => frames })
  return findings({ 3: problem && `${when}, ${problem}` })
}

export async function isolation(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const other = input.map((frame) => (isText(frame) ? text('Zulu is another call, and is not fin') : frame))
  const alone = await complete(subject, input)
  const found = await repeat(subject, alone, 'Called again with the same input')

  await complete(subject, other.filter(isProvisional), { ending: 'throw' })
  found.push(...(await repeat(subject, alone, 'After another call had failed')))

  const abandoned = begin(subject, other)
  await abandoned.read(1)
  await abandoned.leave()
  found.push(...(await repeat(subject, alone, 'After another call was left early')))

  const paced = { isPaced: true }
  const concurrent = await subject.each([other, input, other], (frames) =>
    frames === input
      ? repeat(subject, alone, 'Beside other calls', paced)
      : complete(subject, frames, paced).then(() => []),
  )
  return [...found, ...concurrent]
}

export async function splits(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const joined = joinPieces(input)
  const whole = await complete(subject, joined)
  const length = joined.filter(isPiece).reduce((sum, { content }) => sum + content.text.length, 0)
  const inTwo = length <= SHORT_TEXT ? splitsOf(joined) : []
  const inMany = LENGTHS.flatMap((size) => splitsOf(joined, size, CUTS_PER_CALL))
  return subject.each([...inTwo, ...inMany], async (pieces) => {
    const problem = difference((await complete(subject, pieces)).output, whole.output)
    return problem ? [{ law: 6, problem: `With the text in these pieces, ${problem}`, input: pieces }] : []
  })
}

const isReset = ({ type }: Frame): boolean => type === 'RESET'
const afterReset = (frames: Frame[]): Frame[] => frames.slice(frames.findLastIndex(isReset) + 1)

/** A RESET that retracts something must leave the stage as one that retracts nothing does. */
export async function resets(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const isKept = (frame: Frame, index: number): boolean =>
    !isProvisional(frame) ||
    input.slice(index).find(({ type }) => type === 'STEP' || type === 'RESET')?.type !== 'RESET'
  if (input.every(isKept)) return []
  const clean = await complete(subject, input.filter(isKept))
  const retried = await complete(subject, input)
  if (!retried.upstream.given.some(isReset)) return [] // A guard may stop at the draft.
  // A stage may leave out a RESET that retracts nothing of its own. What a failed attempt cost stays counted.
  const asides = [clean, retried].every(({ output }) => output.some(isReset)) ? afterReset : undefined
  const problem = difference(retried.output, clean.output, { asides, ignoredKey: 'usage' })
  return findings({ 7: problem && `Because of what the RESET retracted, ${problem}` })
}
