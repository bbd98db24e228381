import { withInfo } from '../core/compose.ts'
import { answer, type ModelRequest } from '../core/request.ts'
import type { Stage } from '../core/types.ts'
import { aborted, truncated } from '../frames/errors.ts'
import { extraFrames } from '../frames/extras.ts'
import { end, error, reasoning, step, text, toolCall, toolInput } from '../frames/factories.ts'
import type { Frame } from '../frames/types.ts'
import { sleep } from '../streams/clock.ts'
import { noop, raceSignal } from '../streams/signals.ts'
import { trackEnding, trackRequest } from './resources.ts'
import { argumentsOf, createPlayer, toFailure, type ScriptLine, type Take } from './script.ts'

export type ScriptedModel = Stage & {
  /** Every request so far. */
  readonly requests: ModelRequest[]
  /** The same script, from its start. */
  fresh(): ScriptedModel
}

const INFO = { provider: 'scripted', model: 'scripted' }

export const CONNECTION_RESET = toFailure({ message: 'The connection was reset', kind: 'network' })

/**
 * A model that gives these replies, one for each call. It refuses what real providers refuse.
 *
 * @example
 * const adder = scripted({ calls: [{ name: 'add', input: { a: 2, b: 3 } }] }, ['The sum ', 'is five.'])
 */
export function scripted(...script: ScriptLine[]): ScriptedModel {
  const requests: ModelRequest[] = []
  const takeFor = createPlayer(script)

  const model = answer(async function* (request, run) {
    const signal = run?.signal
    requests.push(request)
    trackRequest(request)
    let take: Take
    try {
      take = await raceSignal(takeFor(request), signal)
    } catch (thrown) {
      if (signal?.aborted) return yield aborted(signal)
      throw thrown // A failed assertion in a script is the test's to see.
    }
    for (const frame of outputOf(take)) {
      if (take.delayMs) await sleep(take.delayMs, signal).catch(noop)
      if (signal?.aborted) break
      yield frame
    }
    if (take.hang) await sleep(Infinity, signal).catch(noop)
    yield* trackEnding(signal?.aborted ? [aborted(signal, take.usage)] : endingOf(take))
  })
  return Object.assign(withInfo(model, INFO), { requests, takesSteering: false, fresh: () => scripted(...script) })
}

export function* outputOf(take: Take): Generator<Frame> {
  for (const piece of take.reasoning) yield reasoning(piece)
  yield* extraFrames({ hosted: take.hosted })
  for (const piece of take.text) yield text(piece)
  yield* extraFrames({ files: take.files, sources: take.sources })
  for (const call of take.calls) yield* [toolInput(call, argumentsOf(call)), toolCall(call)]
}

export function endingOf({ usage, reason, cut, error: given }: Take): Frame[] {
  const failure = given ?? (cut === 'reset' ? CONNECTION_RESET : cut && truncated('scripted').content)
  if (failure) return [error({ source: 'scripted', ...failure, ...(usage && { usage }) })]
  return [step(reason, { ...INFO, ...(usage && { usage }) }), end(reason)]
}
