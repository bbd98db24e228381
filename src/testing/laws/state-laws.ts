/** The laws that compare one call with another: 3, 6 and 7. */
import { text } from '../../frames/factories.ts'
import { createFold } from '../../frames/fold.ts'
import { isProvisional, isTerminal, isText } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { chop, isPiece, joinPieces, singleSplits, withText } from '../pieces.ts'
import { contrast } from '../show.ts'
import type { Finding } from './examiner.ts'
import { findings } from './output-laws.ts'
import { begin, complete, type Subject, type Trial } from './trial.ts'

/** Ids and times differ between sound calls. */
const VOLATILE_KEY =
  /^(id|at|ms|ts|time|timestamp|date|duration|elapsed|latency)$|(Id|At|Ms|Time|PerSecond|_id|_at|_ms)$/
const VOLATILE_TEXT = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+Z/g

/** Longer text is cut into lengths, which puts a cut at every offset in far fewer calls. */
const EVERY_SPLIT_UP_TO = 64
const LENGTHS = [1, 2, 3, 7, 19]

function stable(value: unknown, ignored?: string): string {
  const mask = (key: string, each: unknown): unknown => (key === ignored || VOLATILE_KEY.test(key) ? undefined : each)
  return JSON.stringify(value, mask).replace(VOLATILE_TEXT, '*')
}

function folded(frames: Frame[]): unknown {
  const fold = createFold()
  frames.forEach(fold.add)
  return fold.result()
}

/** What the fold leaves out. Parallel tools finish in any order, so it is sorted. */
function asides(frames: Frame[], ignored?: string): string {
  const rest = frames.map((frame) => stable(isPiece(frame) ? withText(frame, '') : frame, ignored))
  return [...new Set(rest)].sort().join()
}

/** Frames that cannot be folded or written are the business of other laws. */
function difference(one: Trial, other: Trial, view: (output: Frame[]) => string): string | undefined {
  try {
    const [expected, actual] = [view(one.output), view(other.output)]
    if (expected === actual) return undefined
    return contrast(actual, expected).join(' in place of ')
  } catch {
    return undefined
  }
}

export function differenceOfCalls(first: Trial, later: Trial, when: string): Finding[] {
  const problem = difference(first, later, (output) => stable(folded(output)) + asides(output))
  return findings({ 3: problem && `${when}, the same input gave ${problem}` })
}

export async function isolation(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const other = input.map((frame) => (isText(frame) ? text('Zulu is another call, and is not fin') : frame))
  const alone = await complete(subject, input)
  const compare = async (when: string, later = complete(subject, input)): Promise<Finding[]> =>
    differenceOfCalls(alone, await later, when)

  const repeated = await compare('Called again')
  await complete(
    subject,
    other.filter((frame) => isProvisional(frame) && !isTerminal(frame)),
    { ending: 'throw' },
  )
  const afterFailure = await compare('After another call had failed')
  const abandoned = begin(subject, other)
  await abandoned.read(1)
  await abandoned.leave()
  const afterExit = await compare('After another call was left early')
  const beside = await subject.each([other, input, other], async (frames) => {
    const trial = await complete(subject, frames, { isPaced: true })
    return frames === input ? differenceOfCalls(alone, trial, 'Beside other calls') : []
  })
  return [...repeated, ...afterFailure, ...afterExit, ...beside]
}

export async function splits(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const joined = joinPieces(input)
  const whole = await complete(subject, joined)
  const length = joined.filter(isPiece).reduce((sum, { content }) => sum + content.text.length, 0)
  const cuts = length <= EVERY_SPLIT_UP_TO ? [...singleSplits(joined)] : []
  return subject.each([...cuts, ...LENGTHS.map((size) => chop(joined, size))], async (pieces) => {
    const problem = difference(whole, await complete(subject, pieces), (output) => stable(folded(output)))
    return problem ? [{ law: 6, problem: `In these pieces, the text gave ${problem}`, input: pieces }] : []
  })
}

/** A RESET that retracts something must leave the stage as one that retracts nothing does. */
export async function resets(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const isRetracted = (frame: Frame, index: number): boolean =>
    isProvisional(frame) && input.slice(index).find(({ type }) => type === 'STEP' || type === 'RESET')?.type === 'RESET'
  const clean = await complete(
    subject,
    input.filter((frame, index) => !isRetracted(frame, index)),
  )
  const retried = await complete(subject, input)
  if (!retried.upstream.given.some(({ type }) => type === 'RESET')) return [] // A guard may stop at the draft.
  // What a failed attempt cost stays counted.
  const problem = difference(clean, retried, (output) => {
    const reset = output.findLastIndex(({ type }) => type === 'RESET')
    return stable(folded(output), 'usage') + (reset < 0 ? '' : asides(output.slice(reset + 1), 'usage'))
  })
  return findings({ 7: problem && `What the RESET retracted still had an effect: it gave ${problem}` })
}
