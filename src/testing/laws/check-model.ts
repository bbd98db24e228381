import { assertFunction } from '../../core/checks.ts'
import type { Stage } from '../../core/types.ts'
import { end, text } from '../../frames/factories.ts'
import { mockProvider, type MockProvider } from '../mock/provider.ts'
import { perScope } from '../resources.ts'
import { examineStage, inputsOf } from './check-stage.ts'
import { runCheck } from './examiner.ts'
import type { CheckOptions, LawReport } from './report.ts'
import { begin, type Subject } from './trial.ts'
import { SHORT, WIRE_EXPERIMENTS, type Rewire, type Start } from './wire-laws.ts'

/** What an adapter needs to reach the kit's provider. */
export interface Connection {
  fetch: typeof fetch
  baseURL: string
  apiKey: string
}

const REQUEST = [text('Hello'), end()]

/**
 * Checks an adapter for Messages, Chat Completions, Responses or Gemini. Besides all that `checkStage` does, its
 * provider fails, stalls, floods, cuts the stream after every event, and sends it byte by byte.
 */
export async function checkModel(
  create: (connection: Connection) => Stage,
  options: CheckOptions = {},
): Promise<LawReport> {
  assertFunction(create, 'checkModel: what makes the adapter')
  const wiring = perScope((): { provider: MockProvider; rewire?: Rewire } => ({ provider: mockProvider(() => SHORT) }))
  const connect: typeof fetch = async (input, init) => {
    const { provider, rewire } = wiring()
    const response = await provider.fetch(input, init)
    return rewire ? new Response(rewire(response.body!), response) : response
  }
  const model = create({ fetch: connect, baseURL: 'http://provider.invalid/v1', apiKey: 'test-key' })
  assertFunction(model, 'checkModel: the adapter, made as in (connection) => anthropic({ model, ...connection }),')

  return runCheck(options, async (examiner) => {
    await examineStage(examiner, model, inputsOf(options))
    const subject: Subject = { ...examiner, answers: true, call: (feed, run) => model(feed(run?.signal), run) }
    const start: Start = (reply, rewire) => {
      const call: Subject['call'] = (feed, run) => {
        Object.assign(wiring(), { provider: mockProvider(() => reply), rewire })
        return subject.call(feed, run)
      }
      return begin({ ...subject, call }, REQUEST)
    }
    for (const experiment of WIRE_EXPERIMENTS) {
      examiner.record(await experiment(start, subject), REQUEST)
    }
  })
}
