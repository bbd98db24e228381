/** What a stage may lose or repeat unnoticed: usage (law 14), and a STEP, a field or held text (law 2). */
import { isDeepStrictEqual } from 'node:util'
import { end, step, text } from '../../frames/factories.ts'
import { createFold } from '../../frames/fold.ts'
import { isTerminal, isToolResult, usageOf } from '../../frames/guards.ts'
import { textOf } from '../../frames/messages.ts'
import type { Frame } from '../../frames/types.ts'
import { COUNTS, type Usage } from '../../frames/usage.ts'
import { show, showFrame } from '../show.ts'
import { findings, type Finding } from './examiner.ts'
import { complete, type Subject, type Trial } from './trial.ts'

type Count = (typeof COUNTS)[number]

const sum = (frames: Frame[], count: Count): number =>
  frames.reduce((total, frame) => total + (usageOf(frame)?.[count] ?? 0), 0)

const givenTo = ({ upstream, scope }: Trial, count: Count): number => sum([...upstream.given, ...scope.endings], count)
const surplus = (trial: Trial, count: Count): number => sum(trial.output, count) - givenTo(trial, count)
const totals = (trial: Trial, count: Count): string =>
  `${givenTo(trial, count)} ${count} went in, and ${sum(trial.output, count)} came out.`

function withOneMore(frame: Frame): Frame {
  const usage = usageOf(frame)
  if (!usage) return frame
  const more = COUNTS.flatMap((count) => (usage[count] === undefined ? [] : [[count, usage[count] + 1]]))
  return { ...frame, content: { ...frame.content, usage: { ...usage, ...Object.fromEntries(more) } as Usage } } as Frame
}

/** What goes in is the usage in the input, and that of each scripted model which the stage calls. */
export function lostUsage(trial: Trial): string | undefined {
  const short = COUNTS.find((count) => surplus(trial, count) < 0)
  return short && `It lost usage: ${totals(trial, short)} For a frame that you drop, give usageEvents(frame).`
}

export async function usage(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const trial = await complete(subject, input)
  if (trial.state !== 'done') return []
  const lost = lostUsage(trial)
  const extra = COUNTS.find((count) => surplus(trial, count) > 0)
  if (lost || !extra || subject.isBroken(3)) return findings({ 14: lost })
  // It may add the usage of a call of its own, but that does not change with the counts that it is given.
  const other = await complete(subject, input.map(withOneMore))
  const follows = input.some(usageOf) && surplus(other, extra) !== surplus(trial, extra)
  return findings({ 14: follows && `It repeated or changed usage: ${totals(trial, extra)}` })
}

/** A stage may end the reply in a STEP's place, or retract what it would have made final. */
export function swallowedStep({ upstream: { given }, output }: Trial): string | undefined {
  const [terminal, own] = [given, output].map((frames) => frames.find(isTerminal))
  if (terminal?.type !== 'END' || own?.type !== 'END' || own.content?.reason !== terminal.content?.reason) return
  const count = (frames: Frame[], wanted: string): number => frames.filter(({ type }) => type === wanted).length
  const retractions = Math.max(0, count(output, 'RESET') - count(given, 'RESET'))
  if (count(output, 'STEP') + retractions >= count(given, 'STEP')) return undefined
  return 'It swallowed a STEP, so the output before it is not final, and the model call is not counted.'
}

/** A frame that comes out as it went in, but for a field that a model or a provider depends on. */
export function lostField({ upstream: { given }, output }: Trial): string | undefined {
  for (const frame of given) {
    const field = isToolResult(frame) ? 'isError' : frame.type === 'REASONING' ? 'opaque' : undefined
    if (!field) continue
    const { [field]: value, ...content } = frame.content as Record<string, unknown>
    if (!value || output.some((each) => Reflect.get(each.content ?? {}, field))) continue
    const isBare = output.some((each) => isDeepStrictEqual(each, { type: frame.type, content }))
    if (isBare) return `It made a frame anew and lost its "${field}": ${showFrame(frame)}.`
  }
}

const TAIL = 'victor has no full stop'

function timesIn({ output }: Trial): number {
  const fold = createFold()
  output.forEach(fold.add)
  return fold.result().messages.map(textOf).join('').toLowerCase().split(TAIL).length - 1
}

/** Words that come out once when more text follows them must also do so when they are the last. */
export async function flushes(subject: Subject, isReply: boolean): Promise<Finding[]> {
  const followed = await complete(subject, [text(`${TAIL}.\n\n`), text('More. '.repeat(200)), step('end'), end()])
  if (timesIn(followed) !== 1) return []
  // A reply with no terminal was cut short, but a request may end that way.
  for (const ending of [[step('end'), end()], [end()], ...(isReply ? [] : [[]])]) {
    const input = [text(TAIL), ...ending]
    const trial = await complete(subject, input)
    const terminal = trial.output.find(isTerminal)
    const isRefused = terminal && (terminal.type !== 'END' || (terminal.content?.reason ?? 'end') !== 'end')
    if (trial.state !== 'done' || isRefused || timesIn(trial) === 1) continue
    const problem =
      timesIn(trial) === 0 ? `It held ${show(TAIL)} back and never gave it.` : `It gave ${show(TAIL)} more than once.`
    return [{ law: 2, problem, input }]
  }
  return []
}
