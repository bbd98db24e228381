/** The laws that can be read off one call's input and output: 2, 8, 10 and 11. */
import { isDeepStrictEqual } from 'node:util'
import { describeError } from '../../frames/errors.ts'
import { isProvisional, isTerminal, isText, isToolCall } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { matches } from '../assert-frames.ts'
import { show, showFrame, showFrames } from '../show.ts'
import { findings, type Finding } from './examiner.ts'
import { lostField, swallowedStep } from './loss-laws.ts'
import { isForeign } from './samples.ts'
import { toolProblem } from './tool-law.ts'
import type { Subject, Trial } from './trial.ts'

/** Judges a call that was read to its end. */
export function judgeOutput({ answers }: Subject, trial: Trial): Finding[] {
  const { input, output, upstream, state, cause } = trial
  if (state === 'invalid') return findings({ 11: `It gave ${show(cause)}, which is not a well-formed frame.` })
  if (state === 'threw') {
    const problem = `It threw: ${describeError(cause)}`
    return findings({ 2: input.every(isForeign) && problem, 8: problem })
  }
  // A layer that calls again has chosen what to make of the first reply.
  const mustPass = !answers && upstream.feeds === 1
  const lost = mustPass ? (loss(upstream.given, output) ?? swallowedStep(trial) ?? lostField(trial)) : undefined
  const needsTerminal = answers || upstream.given.some(isTerminal)
  return findings({
    2: mutation(trial) ?? lost ?? disorder(input, output, answers),
    8:
      terminalProblem(output, answers) ??
      (mustPass ? runsOn(trial) : undefined) ??
      (needsTerminal && !output.some(isTerminal) && noTerminal(output)),
    10: toolProblem(output, input, answers),
    11: output.map(jsonProblem).find(Boolean),
  })
}

function noTerminal(output: Frame[]): string {
  return `It ended with no terminal (END, ERROR or ABORT), after ${showFrames(output.slice(-3))}.`
}

/** A guard that reads on after its verdict lets the rest of the reply happen, its tool calls included. */
function runsOn({ input, output, upstream, endedAt = input.length }: Trial): string | undefined {
  if (endedAt === input.length) return undefined
  const index = output.findIndex(isTerminal)
  const gave = `It gave a terminal of its own, ${showFrame(output[index]!)},`
  if (index < output.length - 1) return `${gave} and then ${showFrame(output[index + 1]!)}.`
  if (upstream.given.length > endedAt) return `${gave} and then read on instead of closing upstream.`
  if (upstream.state === 'open') return `${gave} and did not close upstream.`
}

function mutation({ input, upstream }: Trial): string | undefined {
  const index = upstream.given.findIndex((frame, at) => !isDeepStrictEqual(frame, input[at]))
  if (index >= 0)
    return `It mutated its input: ${showFrame(input[index]!)} became ${showFrame(upstream.given[index]!)}.`
}

function loss(given: Frame[], output: Frame[]): string | undefined {
  const count = (frames: Frame[], frame: Frame): number => frames.filter((each) => matches(each, frame)).length
  for (const frame of given.filter(isForeign)) {
    const extra = count(output, frame) - count(given, frame)
    if (extra !== 0)
      return `It ${extra < 0 ? 'dropped' : 'repeated'} a frame that it does not know: ${showFrame(frame)}.`
  }
}

/** Text may be held back while frames that are no part of the reply's order go by. */
function mayOvertake(later: Frame, earlier: Frame): boolean {
  if (!isProvisional(earlier)) return false
  if (isProvisional(later)) return later.type !== earlier.type && !isToolCall(later)
  return isForeign(later) || ['EVENT', 'STATE', 'PARAM'].includes(later.type)
}

/** Where each input frame came out, if it can be told: a frame as it was, or text in any case and any pieces. */
function places(input: Frame[], output: Frame[], answers: boolean): { frame: Frame; place: number }[] {
  const wordsOf = (frame: Frame): string => (isText(frame) ? String(frame.content.text).toLowerCase() : '')
  const texts = output.map(wordsOf)
  const [said, heard] = [texts.join(''), input.map(wordsOf).join('')]
  const isOnce = (part: string, whole: string): boolean => part !== '' && whole.split(part).length === 2

  function placeOf(frame: Frame): number | undefined {
    if (answers && !isForeign(frame)) return undefined // Its reply is its own, whatever it echoes.
    if (!isText(frame)) {
      const isSame = (each: Frame): boolean => matches(each, frame)
      const isUnique = input.filter(isSame).length === 1 && output.filter(isSame).length === 1
      return isUnique ? output.findIndex(isSame) : undefined
    }
    const words = wordsOf(frame).trim()
    if (!isOnce(words, said) || !isOnce(words, heard)) return undefined
    let offset = said.indexOf(words)
    const index = texts.findIndex((piece) => offset < piece.length || void (offset -= piece.length))
    return index + offset / texts[index]!.length
  }

  return input.flatMap((frame) => {
    const place = placeOf(frame)
    return place === undefined ? [] : { frame, place }
  })
}

function disorder(input: Frame[], output: Frame[], answers: boolean): string | undefined {
  const placed = places(input, output, answers)
  for (const [index, earlier] of placed.entries()) {
    const later = placed
      .slice(index)
      .find(({ frame, place }) => place < earlier.place && !mayOvertake(frame, earlier.frame))
    if (later) return `It changed the order: ${showFrame(later.frame)} came out before ${showFrame(earlier.frame)}.`
  }
}

/** A transform may add a note for observers after a terminal that is not its own, but no part of a reply. */
export function terminalProblem(output: Frame[], answers: boolean): string | undefined {
  const index = output.findIndex(isTerminal)
  const after = index < 0 ? [] : output.slice(index + 1)
  const second = after.find(isTerminal)
  if (second) return `It gave two terminals: ${showFrame(output[index]!)} and ${showFrame(second)}.`
  const late = after.find((frame) => answers || isProvisional(frame) || frame.type === 'STEP')
  return late && `It gave ${showFrame(late)} after the terminal.`
}

/** A property that is undefined reads the same when it is gone, so it passes. */
function jsonProblem(frame: Frame): string | undefined {
  let problem: string | undefined
  function inspect(this: Record<string, unknown>, key: string, converted: unknown): unknown {
    const value = this[key]
    if (!isPlain(value) && (value !== undefined || Array.isArray(this))) problem ??= `"${key}" is ${show(value)}`
    return converted
  }
  try {
    JSON.stringify(frame, inspect)
  } catch (thrown) {
    problem ??= describeError(thrown).split('\n')[0]
  }
  return problem && `Its ${frame.type} frame is not plain JSON: ${problem}.`
}

function isPlain(value: unknown): boolean {
  if (typeof value !== 'object')
    return typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)
  if (value === null || Array.isArray(value)) return true
  const prototype: unknown = Object.getPrototypeOf(value)
  return prototype === null || Object.getPrototypeOf(prototype) === null
}
