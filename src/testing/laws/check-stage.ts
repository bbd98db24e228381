import { assertFunction } from '../../core/checks.ts'
import { promptFrames } from '../../core/request.ts'
import type { Stage } from '../../core/types.ts'
import { end } from '../../frames/factories.ts'
import { isTerminal, isText } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { joinPieces } from '../../frames/pieces.ts'
import { runCheck, type Examiner, type Finding } from './examiner.ts'
import { ends, exits, failures, laziness, readAhead, signals } from './flow-laws.ts'
import { flushes, usage } from './loss-laws.ts'
import { judgeOutput } from './output-laws.ts'
import type { CheckOptions, LawReport } from './report.ts'
import { steering } from './run-laws.ts'
import {
  asReply,
  BILLED,
  foreign,
  goingOn,
  interruptions,
  longStream,
  PROSE,
  REQUESTS,
  STREAMS,
  WORDS,
} from './samples.ts'
import { isolation, repeat, resets, splits } from './state-laws.ts'
import { complete, type Subject, type Trial } from './trial.ts'
import { findTriggers } from './triggers.ts'

/** Marks the END of the first input. Only a transform passes that on. */
const MARK = 'The end of the input'
const OPENING = [...WORDS, end('end', { detail: MARK })]

/**
 * Checks a stage against laws 1 to 11, 14 and 16. It works out whether the stage is a transform or one that answers.
 * The stage is called many times, and for each call every script inside it starts over.
 *
 * @example
 * await assertLaws(checkStage(redact([/ORD-\d+/]), { inputs: ['Your order is ORD-7.'] }))
 */
export async function checkStage(stage: Stage, options: CheckOptions = {}): Promise<LawReport> {
  assertFunction(stage, 'checkStage: the stage')
  return runCheck(options, (examiner) => examineStage(examiner, stage, inputsOf(options)))
}

export function inputsOf({ inputs = [] }: CheckOptions): Frame[][] {
  return inputs.map(promptFrames).map((frames) => (frames.some(isTerminal) ? frames : [...frames, end()]))
}

export async function examineStage(examiner: Examiner, stage: Stage, inputs: Frame[][]): Promise<void> {
  const subject: Subject = { ...examiner, answers: true, call: (feed, run) => stage(feed(run?.signal), run) }
  const first = await complete(subject, OPENING)
  subject.answers = stage.info !== undefined || (await answers(subject, first))
  await examineSubject(subject, { first, inputs, written: stage })
}

async function answers(subject: Subject, { output, state }: Trial): Promise<boolean> {
  const terminal = output.find(isTerminal)
  if (terminal?.type === 'END' && terminal.content?.detail === MARK) return false
  if (!terminal) {
    // It is broken either way. A transform that lost the END still gives the words, or nothing.
    const echoes = output.some((frame) => isText(frame) && /alpha/i.test(frame.content.text))
    return state !== 'done' || (output.length > 0 && !echoes)
  }
  return (await complete(subject, WORDS)).output.some(isTerminal)
}

interface Brief {
  /** The very first call, which no other can have disturbed. */
  first: Trial
  inputs: Frame[][]
  /** The function under test, whose source may tell what text it looks for. */
  written: unknown
  /** The kit's frames are the reply of a layer's inner stage. */
  isReply?: boolean
}

export async function examineSubject(
  subject: Subject,
  { first, inputs, written, isReply = false }: Brief,
): Promise<void> {
  const note = isReply ? ' (The input is the reply of the inner stage.)' : ''
  const examine = (
    samples: Frame[][],
    experiment: (subject: Subject, input: Frame[]) => Promise<Finding[]>,
  ): Promise<void> => subject.examine(samples, (input) => experiment(subject, input), note)
  const own = subject.answers ? REQUESTS : STREAMS
  const few = [...inputs, ...own.slice(0, subject.answers ? 1 : 2)]

  const firsts = [first]
  for (const input of few) firsts.push(await complete(subject, input))

  await examine(few, ends)
  await examine(few, signals)
  await examine(few, isolation)
  for (const trial of firsts) subject.record(await repeat(subject, trial, 'Compared with its first call'), trial.input)
  await examine([...(subject.answers ? [] : [[foreign(1)]]), ...inputs, ...own], outputs)
  await examine(few.slice(0, 1), laziness)
  await examine(few, exits)
  subject.record(await failures(subject, isReply), [])
  await examine(subject.answers ? few : [...inputs, ...BILLED], usage)
  if (!subject.answers) subject.record(await flushes(subject, isReply), [])
  if (!isReply) subject.record(await steering(subject, few[0]!), few[0]!)
  if (!subject.answers && subject.readAhead < Infinity) {
    const long = longStream(subject.readAhead + 100)
    subject.record(await readAhead(subject, long), long)
  }

  // Two calls cannot be compared when they differ anyway.
  if (subject.isBroken(3)) return
  if (subject.answers) return examine(few, splits)
  const given = inputs.flatMap((input) => joinPieces(input).filter(isText)).map(({ content }) => content.text)
  const triggers = await findTriggers(subject, written)
  const found = triggers.length > 0 ? [`So ${triggers.join(' and ')} it is.`] : []
  const acted = [PROSE, ...found, ...given].map(goingOn)
  await examine(acted, outputs)
  await examine(acted, usage)
  await examine([...inputs, ...[PROSE, ...found].map(asReply), STREAMS[1]!], splits)
  await examine([...inputs, ...interruptions([...given, ...triggers])], resets)
}

/** With a run, and without one, as in a bare `pipe()`. */
function outputs(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const runs = subject.context === undefined ? ([undefined, 'none'] as const) : [undefined]
  return subject.each([...runs], async (run) => {
    const found = judgeOutput(subject, await complete(subject, input, { run }))
    return found.map((each) => (run ? { ...each, problem: `${each.problem} (It was called with no run.)` } : each))
  })
}
