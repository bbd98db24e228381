import { isDeepStrictEqual } from 'node:util'
import { assertFunction } from '../../core/checks.ts'
import { toFrames, withInfo, wrap } from '../../core/compose.ts'
import { answer, forward, readSteering, requestFrames, type ModelRequest } from '../../core/request.ts'
import type { Layer, Run } from '../../core/types.ts'
import { error, message, text } from '../../frames/factories.ts'
import { collect } from '../../frames/fold.ts'
import type { Frame, FrameInput } from '../../frames/types.ts'
import { perScope, runIn, trackEnding, trackRequest } from '../resources.ts'
import { toTake, type FixedLine } from '../script.ts'
import { endingOf, outputOf, scripted } from '../scripted.ts'
import { turns } from '../waiting.ts'
import { examineStage, examineSubject, inputsOf } from './check-stage.ts'
import { findings, Hang, runCheck, type Finding } from './examiner.ts'
import { leak } from './flow-laws.ts'
import { lostUsage } from './loss-laws.ts'
import type { CheckOptions, LawReport } from './report.ts'
import { missingFrom, steering, UNKNOWN_SETTING, withEveryMember } from './run-laws.ts'
import { REQUESTS, STREAMS, USAGE } from './samples.ts'
import { begin, complete, type Feed, type Subject, type Trial } from './trial.ts'

export interface LayerCheckOptions extends CheckOptions {
  /** Replies of the inner stage to try besides the kit's own. The first is also its usual one. */
  replies?: readonly FixedLine[]
}

/** One call of the inner stage. */
interface InnerCall {
  request: ModelRequest
  /** What the layer did not hand on to it. */
  missing?: string[]
}

/** What the inner stage does in one trial, and what it has seen. */
interface Inside {
  /** Gives its first reply. */
  feed?: Feed
  /** Before its terminal it uses its run, as a loop does. */
  beforeEnd?(call: InnerCall, run: Run | undefined): Promise<Frame[]>
  calls: InnerCall[]
}

const DRAFT = 'november is a draft'

const FAILED_REPLIES = [
  { kind: 'overloaded', status: 529, retryable: true },
  { kind: 'invalid_request', status: 400, retryable: false },
].map((failure) => [text(DRAFT), error({ message: 'Refused', source: 'model', ...failure, usage: USAGE })])

function framesOf(line: FixedLine): Frame[] {
  const take = toTake(line)
  return [...outputOf(take), ...endingOf(take)]
}

/** Checks a layer in both directions: as a stage that answers, and as a transform of its inner stage's reply. */
export async function checkLayer(
  layer: Layer,
  { replies = [], ...options }: LayerCheckOptions = {},
): Promise<LawReport> {
  assertFunction(layer, 'checkLayer: the layer')
  const [usual = { text: ['Hello ', 'there.'], usage: USAGE }] = replies
  // A layer that calls again, after a tool call or a failure, must be able to finish.
  const later = toTake(usual).reason === 'end' && !toTake(usual).error ? usual : 'Done.'
  const model = scripted(() => later)

  // The layer is built once, as it is in use, so each call finds the kit's reply by its scope.
  const current = perScope((): Inside => ({ calls: [] }))
  const inner = answer((request, run) => {
    const { feed, beforeEnd, calls } = current()
    const call = { request }
    const isFirst = calls.push(call) === 1
    if (isFirst) trackRequest(request)
    // The feed is asked at each call, since it counts them.
    const first = feed?.(run?.signal) ?? trackEnding(framesOf(usual))
    const reply = isFirst ? first : model(requestFrames(request), run)
    return beforeEnd ? withClosing(reply, () => beforeEnd(call, run)) : reply
  })
  const stage = wrap(withInfo(inner, model.info), layer)

  return runCheck(options, async (examiner) => {
    const requests = inputsOf(options)
    const request = requests[0] ?? REQUESTS[0]!
    const replying = (input: () => FrameInput, beforeEnd?: Inside['beforeEnd']): Subject => ({
      ...examiner,
      answers: false,
      call: (feed, run) => (Object.assign(current(), { feed, beforeEnd }), stage(input(), run)),
    })
    const subject = replying(() => toFrames(structuredClone(request)))
    const callsIn = ({ scope }: Trial): InnerCall[] => runIn(scope, current).calls

    await examineStage(examiner, stage, requests)
    const first = await complete(subject, STREAMS[0]!)
    await examineSubject(subject, { first, inputs: replies.map(framesOf), written: layer, isReply: true })

    const steered = replying(() => toFrames(structuredClone(request)), echoSteering)
    examiner.record(await steering(steered, STREAMS[0]!), request)

    const handing = replying(() => readOnce([UNKNOWN_SETTING, ...request]), noteMissing)
    const calls = callsIn(await complete(handing, STREAMS[0]!, { extend: withEveryMember }))
    examiner.record(findings({ 15: whatIsKept(calls, 'Its inner stage') }), [UNKNOWN_SETTING, ...request])
    for (const input of FAILED_REPLIES) {
      examiner.record(await examiner.each([input], () => stopAfterFailure(subject, input)), input)
      examiner.record(await afterFailure(begin(handing, input, { extend: withEveryMember }), callsIn), input)
    }
  })
}

/** A request may be a stream, which gives nothing when it is read again. */
async function* readOnce(frames: Frame[]): AsyncGenerator<Frame> {
  yield* structuredClone(frames)
}

async function* withClosing(reply: FrameInput, closing: () => Promise<Frame[]>): AsyncGenerator<Frame> {
  const terminal = yield* forward(reply)
  yield* [...(await closing()), terminal]
}

async function echoSteering(_call: InnerCall, run: Run | undefined): Promise<Frame[]> {
  return readSteering((await run?.inbox?.take(false)) ?? []).request.messages.map(message)
}

async function noteMissing(call: InnerCall, run: Run | undefined): Promise<Frame[]> {
  call.missing = await missingFrom(call.request, run)
  return []
}

/** A layer may call its inner stage for other ends too, so one call that got everything is enough. */
function whatIsKept(calls: InnerCall[], who: string): string | undefined {
  const [least] = calls.flatMap(({ missing }) => (missing ? [missing] : [])).sort((a, b) => a.length - b.length)
  if (!least?.length) return undefined
  return `${who} did not get ${least.join(', ')}. Hand on { ...run } and { ...params }, with your changes.`
}

/** The signal fires while a layer waits to try again. */
async function stopAfterFailure(subject: Subject, input: Frame[]): Promise<Finding[]> {
  const trial = begin(subject, input)
  await trial.stop(turns, true)
  return findings({ 5: await leak(subject, trial, 'When the signal fired after a failed reply') })
}

/** A layer that asks the same again must take back the failed reply. One that asks the model to go on may keep it. */
async function afterFailure(trial: Trial, callsIn: (trial: Trial) => InnerCall[]): Promise<Finding[]> {
  try {
    await trial.read()
  } catch (thrown) {
    if (thrown instanceof Hang) return [] // It may wait as long as it likes before it tries again.
    throw thrown
  }
  if (trial.state !== 'done') return []
  const [first, ...others] = callsIn(trial)
  const repeats = others.filter(
    ({ request: { messages } }) => messages.length === 0 || isDeepStrictEqual(messages, first!.request.messages),
  )
  const isKept = repeats.length > 0 && (await collect(trial.output)).text.toLowerCase().includes(DRAFT)
  return findings({
    9: isKept && 'It asked again with no RESET, so the failed reply is part of the answer.',
    14: lostUsage(trial),
    15: whatIsKept(repeats, 'When it asked again, its inner stage'),
  })
}
