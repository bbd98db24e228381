import { assertFunction } from '../../core/checks.ts'
import { toFrames, withInfo, wrap } from '../../core/compose.ts'
import { answer, requestFrames } from '../../core/request.ts'
import type { Layer } from '../../core/types.ts'
import type { Frame } from '../../frames/types.ts'
import { perScope } from '../scope.ts'
import { toTake, type FixedLine } from '../script.ts'
import { endingOf, outputOf, scripted } from '../scripted.ts'
import { examineStage, examineSubject, inputsOf } from './check-stage.ts'
import { runCheck } from './examiner.ts'
import type { CheckOptions, LawReport } from './report.ts'
import { REQUESTS, STREAMS } from './samples.ts'
import { complete, type Feed, type Subject } from './trial.ts'

export interface LayerCheckOptions extends CheckOptions {
  /** Replies of the inner stage to try besides the kit's own. The first is also its usual one. */
  replies?: readonly FixedLine[]
}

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
  const current = perScope((): { feed?: Feed; calls: number } => ({ calls: 0 }))
  const inner = answer((request, run) => {
    const call = current()
    const reply = call.feed ? call.feed(run?.signal) : framesOf(usual)
    return call.calls++ === 0 ? reply : model(requestFrames(request), run)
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
  })
}
