import { assertFunction } from '../../core/checks.ts'
import { describeError } from '../../frames/errors.ts'
import { abort, cancel, end, text } from '../../frames/factories.ts'
import { isTerminal } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import type { Reading } from '../reader.ts'
import { showFrame, showFrames } from '../show.ts'
import { STOP_MS, turns } from '../waiting.ts'
import { inputsOf } from './check-stage.ts'
import { findings, runCheck, type Finding } from './examiner.ts'
import { openLine, type Line, type Manner, type OpenDuplex } from './line.ts'
import type { CheckOptions, LawReport } from './report.ts'

interface Bench {
  open(manner: Manner): Promise<Line>
  request: Frame[]
  timeoutMs: number
}

interface Situation {
  when: string
  manner: Manner
  backlog?: number
}

const FAILURE = 'The input failed on purpose'

/** How long the kit listens for a frame that must not come, or need not. */
const QUIET_MS = 30

const CONTROLS = [[cancel()], [cancel(), cancel()], [abort()], [abort(), abort()]]

const SITUATIONS: Situation[] = [
  { when: 'while its reader was waiting and the stage ignored the signal', manner: 'hangs' },
  { when: 'while its reader had stalled', manner: 'floods' },
  { when: 'while its reader had stalled and its buffers were full', manner: 'floods', backlog: 2000 },
]

/**
 * Checks a duplex against laws 12 and 13, and for one terminal and no leak. `open` is called many times.
 * It should put the stage that it is given inside, since the kit can make that one flood and hang.
 */
export async function checkDuplex(open: OpenDuplex, options: CheckOptions = {}): Promise<LawReport> {
  assertFunction(open, 'checkDuplex: what opens the duplex')
  return runCheck(options, async ({ openScope, timeoutMs, each, record }) => {
    const [request = [text('Hello'), end()]] = inputsOf(options)
    const bench: Bench = { open: (manner) => openLine(open, manner, openScope()), request, timeoutMs }
    await exchange(bench) // What is started once and then shared, such as a pool, is no leak.
    const attempts = [
      () => exchange(bench),
      () => leaving(bench),
      ...CONTROLS.flatMap((controls) => SITUATIONS.map((situation) => () => stopping(bench, controls, situation))),
      ...[[], request.slice(0, -1), request].map((sent) => () => failing(bench, sent)),
    ]
    record(await each(attempts, (attempt) => attempt()), request)
  })
}

async function exchange({ open, request, timeoutMs }: Bench): Promise<Finding[]> {
  const line = await open('answers')
  line.send(request)
  const reply = await line.read(timeoutMs, isTerminal)
  line.end()
  const frames = [...reply.frames, ...(await line.read(QUIET_MS)).frames]
  const isWhole = frames.length > 0 && frames.findIndex(isTerminal) === frames.length - 1
  const left = await line.close()
  return findings({
    5: left && `After one exchange, it left ${left}.`,
    8: !isWhole && `One request gave ${showFrames(frames)}.`,
  })
}

async function leaving({ open, request }: Bench): Promise<Finding[]> {
  const line = await open('floods')
  line.send(request)
  await line.read(QUIET_MS, () => true)
  const left = await line.close()
  if (line.isInside() && !(await line.hasStopped())) return findings({ 5: 'When its reader left, the stage ran on.' })
  return findings({ 5: left && `When its reader left, it left ${left}.` })
}

async function stopping({ open, request }: Bench, controls: Frame[], situation: Situation): Promise<Finding[]> {
  const { when, manner, backlog = 0 } = situation
  const line = await open(manner)
  line.send(request)
  const { frames } = await line.read(QUIET_MS, () => true)
  if (manner === 'hangs') frames.push(...(await line.read(0)).frames)
  if (line.takesWrites) line.send(Array.from({ length: backlog }, () => text('more ')))
  await turns()
  const isInside = line.isInside()
  line.send(controls)
  // A duplex with a stage of its own may have finished first.
  const problem = frames.some(isTerminal) && !isInside ? undefined : await disobedience(line, isInside)
  await line.close()
  const sent = `${controls[0]!.type} was sent ${controls.length > 1 ? 'twice ' : ''}${when}`
  return problem ? [{ law: 12, problem: `${sent}, and ${problem}.`, input: [...request, ...controls] }] : []
}

async function disobedience(line: Line, isInside: boolean): Promise<string | undefined> {
  if (isInside && !(await line.hasStopped())) return 'the stage was not stopped'
  const { last } = await line.read(STOP_MS, isTerminal)
  if (last === 'silent') return `nothing came for ${STOP_MS} ms`
  if (last === 'ended') return 'it ended with no terminal'
  if ('thrown' in last) return undefined
  if (last.frame.type === 'ABORT') {
    line.end()
    const { frames } = await line.read(QUIET_MS)
    return frames.some(({ type }) => type === 'ABORT') ? 'it gave a second ABORT' : undefined
  }
  return isInside || !isTerminal(last.frame) ? `it gave ${showFrame(last.frame)} in place of ABORT` : undefined
}

function tells({ type, content }: Frame): boolean {
  if (type === 'ABORT') return `${content.reason} ${content.error?.message}`.includes(FAILURE)
  return type === 'ERROR' && content.message.includes(FAILURE)
}

function throws(reading: Reading): boolean {
  return typeof reading === 'object' && 'thrown' in reading && describeError(reading.thrown).includes(FAILURE)
}

async function failing({ open, timeoutMs }: Bench, sent: Frame[]): Promise<Finding[]> {
  const line = await open('answers')
  line.send(sent)
  line.end(new Error(FAILURE))
  const first = await line.read(timeoutMs, tells)
  const rest = await line.read(QUIET_MS)
  // A source that has thrown may throw the same again at each further read.
  const count = [...first.frames, ...rest.frames].filter(tells).length + Number([first.last, rest.last].some(throws))
  const left = await line.close()
  const told = count === 0 ? 'nothing' : `${count} times`
  return findings({
    5: left && `When its input failed, it left ${left}.`,
    13: count !== 1 && `Its input failed after these frames, and its reader was told ${told}.`,
  }).map((finding) => ({ ...finding, input: sent }))
}
