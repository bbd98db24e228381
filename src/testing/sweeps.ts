/** One scenario, run again and again with its model or its signal disturbed at every possible place. */
import { assertFunction } from '../core/checks.ts'
import { wrap } from '../core/compose.ts'
import { answer, requestFrames } from '../core/request.ts'
import type { Layer, Stage } from '../core/types.ts'
import { describeError } from '../frames/errors.ts'
import { error } from '../frames/factories.ts'
import { collect, type Result } from '../frames/fold.ts'
import { isTerminal } from '../frames/guards.ts'
import type { ErrorContent, Frame, FrameInput } from '../frames/types.ts'
import { OVERLOADED } from './faults.ts'
import { terminalProblem } from './laws/output-laws.ts'
import { joinPieces, splitsOf } from '../frames/pieces.ts'
import { createReader } from './reader.ts'
import { createScope, runIn, watching } from './resources.ts'
import { toFailure } from './script.ts'
import { showFrame, showFrames } from './show.ts'
import { TIMEOUT_MS, turns } from './waiting.ts'

export interface SweepRun {
  /** The model to build on. Every script in it starts over for each run. */
  model: Stage
  /** The signal to run under. */
  signal: AbortSignal
  /** Reads the run's frames and folds them. It throws if they stop coming, or have no single terminal at their end. */
  read(frames: FrameInput): Promise<Result & { frames: Frame[] }>
}

/** Builds what is under test, runs it through `read`, and asserts what must always hold. */
export type Scenario = (run: SweepRun) => unknown

export interface SweepOptions {
  /** How long one frame may take: 2 seconds by default. */
  timeoutMs?: number
}

interface Disturbance {
  /** For the error: "cancelled after frame 3". */
  place: string
  layer?: Layer
  cancelAfter?: number
}

/** What the undisturbed run read, and the reply to each of its model calls. */
interface Baseline {
  frames: Frame[]
  replies: Frame[][]
}

/**
 * Fires the signal before the first frame, and after each in turn. It gives the number of runs.
 *
 * @example
 * await sweepCancel(scripted(['It is ', 'sunny.']), async ({ model, signal, read }) => {
 *   const { text } = await read(agent({ model }).run('Weather?', { signal }))
 *   assert.ok('It is sunny.'.startsWith(text))
 * })
 */
export function sweepCancel(model: Stage, scenario: Scenario, options: SweepOptions = {}): Promise<number> {
  return sweep(model, scenario, options, ({ frames }) => [
    { place: 'cancelled before it began', cancelAfter: 0 },
    ...frames.map((frame, index) => ({
      place: `cancelled after frame ${index + 1}, ${showFrame(frame)}`,
      cancelAfter: index + 1,
    })),
  ])
}

/** Fails each model call once at each of its frames, with a retryable overload by default. A retry gets the whole reply. */
export function sweepFailure(
  model: Stage,
  scenario: Scenario,
  { error: given, ...options }: SweepOptions & { error?: Partial<ErrorContent> } = {},
): Promise<number> {
  const failure = error({ source: 'sweep', ...(given ? toFailure(given) : OVERLOADED) })
  return sweep(model, scenario, options, ({ replies }) =>
    replies.flatMap((reply, call) => {
      const final = reply.findIndex((frame) => frame.type === 'STEP' || isTerminal(frame))
      return reply.slice(0, final + 1).map((frame, index) => ({
        place: `failed in model call ${call + 1} just before ${showFrame(frame)}`,
        layer: rewriting(call, (whole) => [[...whole.slice(0, index), failure], whole]),
      }))
    }),
  )
}

/** Cuts the text, the reasoning and the arguments of each model call in two, at each offset in turn. */
export function sweepSplits(model: Stage, scenario: Scenario, options: SweepOptions = {}): Promise<number> {
  const versionsOf = (reply: Frame[]): Frame[][] => [reply, ...splitsOf(reply)]
  return sweep(model, scenario, options, ({ replies }) =>
    replies.flatMap((reply, call) =>
      versionsOf(joinPieces(reply)).map((pieces) => ({
        place: `given model call ${call + 1} as ${showFrames(pieces)}`,
        layer: rewriting(call, () => [pieces]),
      })),
    ),
  )
}

/** Turns the reply of one model call into the replies of that call and the next ones. */
function rewriting(call: number, rewrite: (reply: Frame[]) => Frame[][]): Layer {
  let calls = 0
  let replies: Frame[][] = []
  return (inner) =>
    answer(async function* (request, run) {
      if (calls++ === call) {
        const reply: Frame[] = []
        for await (const frame of inner(requestFrames(request), run)) reply.push(frame)
        replies = rewrite(reply)
      }
      yield* replies.shift() ?? inner(requestFrames(request), run)
    })
}

function recording(replies: Frame[][]): Layer {
  return (inner) =>
    answer(async function* (request, run) {
      const reply: Frame[] = []
      replies.push(reply)
      for await (const frame of inner(requestFrames(request), run)) {
        reply.push(frame)
        yield frame
      }
    })
}

async function sweep(
  model: Stage,
  scenario: Scenario,
  { timeoutMs = TIMEOUT_MS }: SweepOptions,
  plan: (baseline: Baseline) => Disturbance[],
): Promise<number> {
  assertFunction(model, 'A sweep: the model')
  assertFunction(scenario, 'A sweep: the scenario')

  async function attempt({ place, layer, cancelAfter }: Disturbance): Promise<Frame[]> {
    const controller = new AbortController()
    const scope = createScope()
    const reads: Frame[][] = []

    async function read(source: FrameInput): Promise<Result & { frames: Frame[] }> {
      const frames: Frame[] = []
      const isFirst = reads.push(frames) === 1 // A later one is a scenario's look at what happens next.
      await readAll(source, frames, timeoutMs, () => isFirst && frames.length === cancelAfter && controller.abort())
      if (isFirst && cancelAfter === 0 && frames.at(-1)?.type === 'END') {
        throw new Error('It ran to its END. Pass the signal on to the run.')
      }
      return { ...(await collect(frames)), frames }
    }

    try {
      await runIn(scope, () => scenario({ model: layer ? wrap(model, layer) : model, signal: controller.signal, read }))
      await turns(1)
      if (scope.escaped[0]) throw new Error(`It left ${scope.escaped[0]}`)
      if (!reads[0]) throw new Error('The scenario must give the frames of its run to read()')
      return reads[0]
    } catch (cause) {
      controller.abort()
      throw new Error(`When the run was ${place}: ${describeError(cause)}`, { cause })
    }
  }

  return watching(async () => {
    const replies: Frame[][] = []
    const frames = await attempt({ place: 'left alone', layer: recording(replies) })
    const disturbances = plan({ frames, replies })
    if (disturbances.length === 0) throw new Error('The scenario must call the model that the sweep gives it')
    for (const disturbance of disturbances) await attempt(disturbance)
    return disturbances.length + 1
  })
}

async function readAll(source: FrameInput, frames: Frame[], timeoutMs: number, beforeRead: () => void): Promise<void> {
  const reader = createReader(source)
  for (;;) {
    beforeRead()
    const reading = await reader.read(timeoutMs)
    if (reading === 'ended') break
    if (reading === 'silent')
      throw new Error(`No frame came for ${timeoutMs} ms, after ${showFrames(frames.slice(-3))}`)
    if ('thrown' in reading) throw reading.thrown
    frames.push(reading.frame)
  }
  const problem = frames.some(isTerminal) ? terminalProblem(frames, false) : 'It ended with no terminal.'
  if (problem) throw new Error(problem)
}
