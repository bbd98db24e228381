import { assertFunction } from '../../core/checks.ts'
import { assertDuplex, connect, type DuplexLike } from '../../core/ports.ts'
import { answer } from '../../core/request.ts'
import type { Stage } from '../../core/types.ts'
import { describeError } from '../../frames/errors.ts'
import { abort, cancel, end, step, text } from '../../frames/factories.ts'
import { isTerminal } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { noop } from '../../streams/signals.ts'
import { createReader, type Reader, type Reading } from '../reader.ts'
import { runIn } from '../scope.ts'
import { showFrames } from '../show.ts'
import { eventually, STOP_MS, turns } from '../waiting.ts'
import { inputsOf } from './check-stage.ts'
import { runCheck, type Examiner, type Finding } from './examiner.ts'
import { leftOver } from './flow-laws.ts'
import { findings } from './output-laws.ts'
import type { CheckOptions, LawReport } from './report.ts'

type Open = (stage: Stage) => DuplexLike | Promise<DuplexLike>

/** How the stage inside treats its first request. It answers later ones briefly. */
type Manner = 'answers' | 'floods' | 'ignores the signal'

const FAILURE = 'The input failed on purpose'
const MAX_FRAMES = 20_000
const BACKLOG = Array.from({ length: 2000 }, () => text('more '))

/** How long the kit listens for a frame that must not come, or need not. */
const QUIET_MS = 30

const SITUATIONS = [
  { when: 'while its reader was waiting and the stage ignored the signal', manner: 'ignores the signal' },
  { when: 'while its reader had stalled', manner: 'floods' },
  { when: 'while its reader had stalled and its buffers were full', manner: 'floods', backlog: BACKLOG },
] as const

/**
 * Checks a duplex against laws 12 and 13, and for one terminal and no leak. `open` is called many times.
 * It should put the stage that it is given inside, since the kit can make that one flood and hang.
 */
export async function checkDuplex(open: Open, options: CheckOptions = {}): Promise<LawReport> {
  assertFunction(open, 'checkDuplex: what opens the duplex')
  return runCheck(options, async (examiner) => {
    const [request = [text('Hello'), end()]] = inputsOf(options)
    const start = (manner: Manner): Promise<Line> => openLine(examiner, open, manner)
    const attempts = [
      () => exchange(start, request),
      () => leaving(start, request),
      ...[cancel(), abort()].flatMap((control) =>
        SITUATIONS.flatMap((situation) =>
          [[control], [control, control]].map((sent) => () => stopping(start, request, sent, situation)),
        ),
      ),
      ...[[], request.slice(0, -1), request].map((sent) => () => failing(start, sent)),
    ]
    for (const finding of await examiner.each(attempts, (attempt) => attempt())) examiner.record(finding, request)
  })
}

type Start = (manner: Manner) => Promise<Line>
type Line = Awaited<ReturnType<typeof openLine>>

async function openLine({ openScope, timeoutMs }: Examiner, open: Open, manner: Manner) {
  const scope = openScope()
  const enter = <T>(work: () => T): T => runIn(scope, work)
  const inside = { calls: 0, isClosed: false, signal: undefined as AbortSignal | undefined }
  const stage = answer(async function* (_request, run) {
    if (inside.calls++ > 0 || manner === 'answers') return yield* [text('Hello.'), step('end'), end()]
    inside.signal = run?.signal
    try {
      yield text('Hello ')
      for (let sent = 0; manner === 'floods' && sent < MAX_FRAMES / 2; sent++) yield text('again ')
      await new Promise(noop)
    } finally {
      inside.isClosed = true
    }
  })
  const opened = await enter(() => open(stage))
  assertDuplex(opened, 'checkDuplex: what the function returns')
  const port = enter(() => connect(opened, noop))
  const reader = enter(() => createReader(opened.source, enter))
  return {
    reader,
    timeoutMs,
    /** Whether a control frame can jump the queue. One that is pulled has to wait its turn. */
    takesWrites: 'write' in opened.sink,
    isInside: (): boolean => inside.calls > 0,
    hasStopped: (): Promise<boolean> => eventually(STOP_MS, () => inside.isClosed || inside.signal?.aborted === true),
    send: (frames: readonly Frame[]): void => enter(() => frames.forEach((frame) => port.write(frame))),
    end: (error?: Error): void => enter(() => port.end(error)),
    async close(): Promise<string | undefined> {
      await reader.close(STOP_MS)
      enter(() => port.end())
      return leftOver(scope)
    },
  }
}

/** Reads up to a frame that is `enough`, or until there is none. */
async function readUntil(
  reader: Reader,
  ms: number,
  enough = (_: Frame) => false,
): Promise<{ frames: Frame[]; last: Reading }> {
  const frames: Frame[] = []
  for (;;) {
    const last = await reader.read(ms)
    if (typeof last === 'string' || 'thrown' in last) return { frames, last }
    if (last.frame?.type === 'STATE') continue
    if (frames.push(last.frame) > MAX_FRAMES || enough(last.frame)) return { frames, last }
  }
}

async function exchange(start: Start, request: Frame[]): Promise<Finding[]> {
  const line = await start('answers')
  line.send(request)
  const reply = await readUntil(line.reader, line.timeoutMs, isTerminal)
  line.end()
  const frames = [...reply.frames, ...(await readUntil(line.reader, QUIET_MS)).frames]
  const isWhole = frames.length > 0 && frames.findIndex(isTerminal) === frames.length - 1
  const left = await line.close()
  return findings({
    5: left && `After one exchange, it left ${left}.`,
    8: !isWhole && `One request gave ${showFrames(frames)}.`,
  })
}

async function leaving(start: Start, request: Frame[]): Promise<Finding[]> {
  const line = await start('floods')
  line.send(request)
  await readUntil(line.reader, QUIET_MS, () => true)
  const left = await line.close()
  if (line.isInside() && !(await line.hasStopped())) return findings({ 5: 'When its reader left, the stage ran on.' })
  return findings({ 5: left && `When its reader left, it left ${left}.` })
}

async function stopping(
  start: Start,
  request: Frame[],
  controls: Frame[],
  situation: (typeof SITUATIONS)[number],
): Promise<Finding[]> {
  const line = await start(situation.manner)
  line.send(request)
  const before = await readUntil(line.reader, QUIET_MS, () => true)
  if (situation.manner !== 'floods') before.frames.push(...(await readUntil(line.reader, 0)).frames)
  if ('backlog' in situation && line.takesWrites) line.send(situation.backlog)
  await turns()
  const isInside = line.isInside()
  line.send(controls)

  async function judge(): Promise<string | undefined> {
    if (isInside && !(await line.hasStopped())) return 'the stage was not stopped'
    // A duplex with a stage of its own may have finished first.
    if (!before.frames.some(isTerminal)) {
      const { last } = await readUntil(line.reader, STOP_MS, isTerminal)
      if (typeof last === 'string')
        return last === 'silent' ? `nothing came for ${STOP_MS} ms` : 'it ended with no terminal'
      if ('thrown' in last) return undefined
      if (last.frame.type !== 'ABORT')
        return isInside ? `it gave ${showFrames([last.frame])} in place of ABORT` : undefined
      line.end()
      const { frames } = await readUntil(line.reader, QUIET_MS)
      if (frames.some(({ type }) => type === 'ABORT')) return 'it gave a second ABORT'
    }
  }

  const problem = await judge()
  await line.close()
  const sent = `${controls[0]!.type} was sent ${controls.length > 1 ? 'twice ' : ''}${situation.when}`
  return problem ? [{ law: 12, problem: `${sent}, and ${problem}.`, input: [...request, ...controls] }] : []
}

async function failing(start: Start, sent: Frame[]): Promise<Finding[]> {
  const line = await start('answers')
  const tells = ({ type, content }: Frame): boolean =>
    (type === 'ERROR' && content.message.includes(FAILURE)) ||
    (type === 'ABORT' && `${content.reason} ${content.error?.message}`.includes(FAILURE))
  line.send(sent)
  line.end(new Error(FAILURE))
  const first = await readUntil(line.reader, line.timeoutMs, tells)
  const rest = await readUntil(line.reader, QUIET_MS)
  const throws = [first.last, rest.last].filter(
    (last) => typeof last === 'object' && 'thrown' in last && describeError(last.thrown).includes(FAILURE),
  )
  // A source that has thrown may throw the same again at each further read.
  const count = [...first.frames, ...rest.frames].filter(tells).length + Math.min(throws.length, 1)
  const left = await line.close()
  const found = findings({
    5: left && `When its input failed, it left ${left}.`,
    13:
      count !== 1 &&
      `Its input failed after these frames, and its reader was told ${count === 0 ? 'nothing' : `${count} times`}.`,
  })
  return found.map((finding) => ({ ...finding, input: sent }))
}
