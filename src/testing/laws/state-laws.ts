/** The laws that compare one call with another: 3, 6 and 7. */
import { text } from '../../frames/factories.ts'
import { isProvisional, isText } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { chop, isPiece, joinPieces, singleSplits } from '../pieces.ts'
import { difference } from './compare.ts'
import { findings, type Finding } from './examiner.ts'
import { begin, complete, type Setup, type Subject, type Trial } from './trial.ts'

/** Longer text is cut into lengths, which puts a cut at every offset in far fewer calls. */
const EVERY_SPLIT_UP_TO = 64
const LENGTHS = [1, 2, 3, 7, 19]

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
  const beside = await subject.each([other, input, other], (frames) =>
    frames === input
      ? repeat(subject, alone, 'Beside other calls', paced)
      : complete(subject, frames, paced).then(() => []),
  )
  return [...found, ...beside]
}

export async function splits(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const joined = joinPieces(input)
  const whole = await complete(subject, joined)
  const length = joined.filter(isPiece).reduce((sum, { content }) => sum + content.text.length, 0)
  const cuts = length <= EVERY_SPLIT_UP_TO ? [...singleSplits(joined)] : []
  return subject.each([...cuts, ...LENGTHS.map((size) => chop(joined, size))], async (pieces) => {
    const problem = difference((await complete(subject, pieces)).output, whole.output)
    return problem ? [{ law: 6, problem: `With the text in these pieces, ${problem}`, input: pieces }] : []
  })
}

function afterReset(frames: Frame[]): Frame[] {
  const index = frames.findLastIndex(({ type }) => type === 'RESET')
  return index < 0 ? [] : frames.slice(index + 1)
}

/** A RESET that retracts something must leave the stage as one that retracts nothing does. */
export async function resets(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const isKept = (frame: Frame, index: number): boolean =>
    !isProvisional(frame) ||
    input.slice(index).find(({ type }) => type === 'STEP' || type === 'RESET')?.type !== 'RESET'
  if (input.every(isKept)) return []
  const clean = await complete(subject, input.filter(isKept))
  const retried = await complete(subject, input)
  if (!retried.upstream.given.some(({ type }) => type === 'RESET')) return [] // A guard may stop at the draft.
  // What a failed attempt cost stays counted.
  const problem = difference(retried.output, clean.output, { asides: afterReset, ignoredKey: 'usage' })
  return findings({ 7: problem && `Because of what the RESET retracted, ${problem}` })
}
