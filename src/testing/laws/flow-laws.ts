/** The laws of starting and stopping: 1, 4, 5 and 9. */
import { describeError, truncated } from '../../frames/errors.ts'
import { abort, end, error, step } from '../../frames/factories.ts'
import { collect } from '../../frames/fold.ts'
import { isTerminal } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import type { Resource, Scope } from '../resources.ts'
import { eventually, STOP_MS, turns } from '../waiting.ts'
import { findings, type Finding } from './examiner.ts'
import { terminalProblem } from './output-laws.ts'
import { isForeign, WORDS } from './samples.ts'
import { begin, complete, readToReset, type Subject, type Trial } from './trial.ts'

/** How long cleanup may take after a call has run its course. Any longer, and a leaked timer might run out unseen. */
const GRACE_MS = 30

/** After a stop, work that could not be called off gets this long to wind down. */
const WIND_DOWN_MS = 300

/** A long reply is stopped at this many places, from its start. */
const MAX_STOPS = 24

function describe({ what, place }: Resource): string {
  return place?.() ? `${what} (${place()})` : what
}

/** What a call left behind, once it has had time to clean up. */
export async function leftOver({ resources, escaped }: Scope, graceMs = WIND_DOWN_MS): Promise<string | undefined> {
  const open = (...kinds: Resource['kind'][]): Resource | undefined =>
    resources.find(({ kind, isOpen }) => kinds.includes(kind) && isOpen())
  await turns(2)
  if (await eventually(STOP_MS, () => !open('io'))) await eventually(graceMs, () => !open('timer', 'listener'))
  const resource = open('io', 'timer', 'listener')
  await turns(1) // A timer that ran out just now may have thrown.
  return escaped[0] ?? (resource && describe(resource))
}

export async function leak(
  subject: Subject,
  trial: Trial,
  when: string,
  graceMs?: number,
): Promise<string | undefined> {
  if (subject.isBroken(5)) return undefined // Each leak costs a wait.
  const { upstream, input, state, cause } = trial
  if (state === 'left' && cause) return `${when}, its return() threw: ${describeError(cause)}`
  const isClosed = (): boolean => upstream.state !== 'open' || upstream.given.length === input.length
  if (!(await eventually(WIND_DOWN_MS, isClosed))) return `${when}, it did not close upstream.`
  const left = await leftOver(trial.scope, graceMs)
  if (left) return `${when}, it left ${left}.`
  const isQuiet = await eventually(GRACE_MS, () => trial.listeners() === 0)
  return isQuiet ? undefined : `${when}, it left a listener on the signal.`
}

export async function laziness(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const trial = begin(subject, input)
  await turns()
  // The timer of an `AbortSignal.timeout` is no work, and does not count as open.
  const started = trial.scope.resources.find(({ kind, isOpen }) => kind === 'io' || isOpen())
  const work = trial.upstream.state === 'unread' ? started && `started ${describe(started)}` : 'read its input'
  await trial.read()
  return findings({ 1: work && `It ${work} before anything was read from it.` })
}

/** For a long input, whose foreign frames tell how far the output has come. */
export async function readAhead(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const trial = begin(subject, input)
  const { output, upstream, scope } = trial
  let ahead = 0
  for (let count = 1; count <= 6; count++) {
    await trial.read(count)
    // A stage that reads on a timer gets the time for its next read.
    const patience = (): number => (scope.resources.some(({ isOpen }) => isOpen()) ? GRACE_MS : 0)
    for (let seen = -1; seen < upstream.given.length;) {
      seen = upstream.given.length
      await eventually(patience(), () => upstream.given.length > seen)
    }
    const marker = output.findLast(isForeign)?.content as { index?: number } | undefined
    ahead = Math.max(ahead, upstream.given.length - Math.max(output.length, (marker?.index ?? 0) + 1))
  }
  const isOver = upstream.state === 'ended'
  await trial.leave()
  const wasDrained = !isOver && upstream.state === 'ended'
  const excess = `It read ${ahead} frames ahead of its reader, and the bound is ${subject.readAhead}.`
  return findings({
    1: ahead > subject.readAhead && excess,
    5: wasDrained && 'When its reader left, it read upstream to the end instead of closing it.',
  })
}

async function stopsOf(subject: Subject, input: Frame[]): Promise<{ whole: Trial; stops: number[] }> {
  const whole = await complete(subject, input)
  return { whole, stops: [...whole.output.slice(0, MAX_STOPS).keys()] }
}

export async function ends(subject: Subject, input: Frame[]): Promise<Finding[]> {
  return findings({ 5: await leak(subject, await complete(subject, input), 'When it had ended', GRACE_MS) })
}

async function passesForWhole(stopped: Trial, whole: Trial): Promise<boolean> {
  const [part, all] = [await collect(stopped.output), await collect(whole.output)]
  return part.reason === 'end' && part.text !== all.text && all.text.startsWith(part.text)
}

export async function signals(subject: Subject, input: Frame[]): Promise<Finding[]> {
  async function judge(trial: Trial, when: string): Promise<Finding[]> {
    const problem = !terminalProblem(whole.output, subject.answers) && terminalProblem(trial.output, subject.answers)
    return findings({
      5: await leak(subject, trial, when),
      8: problem && `${problem} The signal had fired.`,
      9: subject.answers && (await passesForWhole(trial, whole)) && `${when}, it ended half a reply with END.`,
    })
  }

  async function whileReading(count: number, moment?: () => Promise<void>): Promise<Finding[]> {
    const trial = begin(subject, input)
    await trial.read(count)
    await trial.stop(moment)
    return judge(trial, `When the signal fired after ${count} frames`)
  }

  async function whileStalled(): Promise<Finding[]> {
    const unfinished = input.filter((frame) => !isTerminal(frame))
    const trial = begin(subject, unfinished, { ending: 'stall' })
    const isWaiting = (): boolean => trial.upstream.state === 'stalled' || trial.state !== 'open'
    await trial.stop(() => eventually(GRACE_MS, isWaiting), true)
    return findings({ 5: await leak(subject, trial, 'When the signal fired while upstream was silent') })
  }

  async function beforehand(): Promise<Finding[]> {
    const trial = await complete(subject, input, { run: 'fired' })
    const io = trial.scope.resources.find(({ kind }) => kind === 'io')
    const started = findings({ 4: io && `It started ${io.what}, though the signal had already fired.` })
    return [...started, ...(await judge(trial, 'When the signal had already fired'))]
  }

  const { whole, stops } = await stopsOf(subject, input)
  const during = stops.flatMap((count) => [() => whileReading(count), () => whileReading(count, turns)])
  return subject.each([beforehand, whileStalled, ...during], (attempt) => attempt())
}

export async function exits(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const { stops } = await stopsOf(subject, input)
  return subject.each(stops, async (index) => {
    const trial = begin(subject, input)
    await trial.read(index + 1)
    await trial.leave()
    // Between two reads a transform has nothing in flight.
    const graceMs = subject.answers ? WIND_DOWN_MS : GRACE_MS
    return findings({ 5: await leak(subject, trial, `When its reader left after frame ${index + 1}`, graceMs) })
  })
}

/** An upstream that throws and, for a reply, one that is cut short. */
export async function failures(subject: Subject, isReply: boolean): Promise<Finding[]> {
  async function after(what: string, input: Frame[], ending?: 'throw'): Promise<Finding[]> {
    const trial = begin(subject, input, { ending })
    await readToReset(trial)
    const { output, upstream, state } = trial
    const wasSeen =
      upstream.feeds === 1 && (ending ? upstream.state === 'failed' : upstream.given.length === input.length)
    const terminal = output.find(isTerminal)
    const isHidden = terminal ? terminal.type === 'END' : ending && state === 'done'
    const problem = `${what}, it ended ${terminal ? 'with END' : 'as if nothing had happened'}.`
    const found = findings({ 5: await leak(subject, trial, what), 9: wasSeen && isHidden && problem })
    return found.map((finding) => ({ ...finding, input }))
  }

  const start = WORDS.slice(0, 1)
  const cut = error({ ...truncated('model').content, retryable: false })
  const found = await after('When upstream threw', start, 'throw')
  if (isReply) found.push(...(await after('When the reply had no terminal', start)))
  if (subject.answers) return found
  found.push(...(await after('When the reply was cut short', [...start, cut])))
  found.push(...(await after('When the reply was stopped', [...start, abort('Stopped')])))
  return [...found, ...(await atItsLimit(subject, [...start, step('max_tokens'), end('max_tokens')]))]
}

/** A stage that makes a new END often forgets the reason of the old one. */
async function atItsLimit(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const { output } = await complete(subject, input)
  const isCut = output.findLast((frame) => frame.type === 'STEP')?.content.reason === 'max_tokens'
  const problem = "When the reply stopped at its limit, it changed the END's reason from 'max_tokens' to 'end'."
  return isCut && (await collect(output)).reason === 'end' ? [{ law: 9, problem, input }] : []
}
