import { isDeepStrictEqual } from 'node:util'
import { assertFunction } from '../../core/checks.ts'
import { toFrames, withInfo, wrap } from '../../core/compose.ts'
import { answer, requestFrames, type ModelRequest } from '../../core/request.ts'
import type { Layer } from '../../core/types.ts'
import { error, text } from '../../frames/factories.ts'
import { collect } from '../../frames/fold.ts'
import type { Frame } from '../../frames/types.ts'
import { perScope, runIn } from '../resources.ts'
import { toTake, type FixedLine } from '../script.ts'
import { endingOf, outputOf, scripted } from '../scripted.ts'
import { examineStage, examineSubject, inputsOf } from './check-stage.ts'
import { findings, Hang, runCheck, type Finding } from './examiner.ts'
import type { CheckOptions, LawReport } from './report.ts'
import { REQUESTS, STREAMS } from './samples.ts'
import { begin, complete, readToReset, type Feed, type Subject, type Trial } from './trial.ts'

export interface LayerCheckOptions extends CheckOptions {
  /** Replies of the inner stage to try besides the kit's own. The first is also its usual one. */
  replies?: readonly FixedLine[]
}

const DRAFT = 'november is a draft'

const FAILED_REPLIES = [
  { kind: 'overloaded', status: 529, retryable: true },
  { kind: 'invalid_request', status: 400, retryable: false },
].map((failure) => [text(DRAFT), error({ message: 'Refused', source: 'model', ...failure })])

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
  const [usual = ['Hello ', 'there.']] = replies
  // A layer that calls again, after a tool call or a failure, must be able to finish.
  const later = toTake(usual).reason === 'end' && !toTake(usual).error ? usual : 'Done.'
  const model = scripted(() => later)

  // The layer is built once, as it is in use, so each call finds the kit's reply by its scope.
  const current = perScope((): { feed?: Feed; requests: ModelRequest[] } => ({ requests: [] }))
  const inner = answer((request, run) => {
    const call = current()
    const reply = call.feed ? call.feed(run?.signal) : framesOf(usual)
    return call.requests.push(request) === 1 ? reply : model(requestFrames(request), run)
  })
  const stage = wrap(withInfo(inner, model.info), layer)

  return runCheck(options, async (examiner) => {
    const requests = inputsOf(options)
    await examineStage(examiner, stage, requests)
    const subject: Subject = {
      ...examiner,
      answers: false,
      call(feed, run) {
        current().feed = feed
        return stage(toFrames(structuredClone(requests[0] ?? REQUESTS[0]!)), run)
      },
    }
    const first = await complete(subject, STREAMS[0]!)
    await examineSubject(subject, { first, inputs: replies.map(framesOf), written: layer, isReply: true })

    function hasRepeated({ scope }: Trial): boolean {
      const [one, next] = runIn(scope, current).requests
      return isDeepStrictEqual(one?.messages, next?.messages)
    }
    for (const input of FAILED_REPLIES) examiner.record(await retraction(begin(subject, input), hasRepeated), input)
  })
}

/** A layer that asks the same again must take back the failed reply. One that asks the model to go on may keep it. */
async function retraction(trial: Trial, hasRepeated: (trial: Trial) => boolean): Promise<Finding[]> {
  try {
    await readToReset(trial)
  } catch (thrown) {
    if (thrown instanceof Hang) return [] // It may wait as long as it likes before it tries again.
    throw thrown
  }
  if (trial.state !== 'done' || !hasRepeated(trial)) return []
  const isKept = (await collect(trial.output)).text.toLowerCase().includes(DRAFT)
  return findings({ 9: isKept && 'It asked again with no RESET, so the failed reply is part of the answer.' })
}
