/** The facts about one model: the user's word first, then what the service reports, then the table. */
import { assertPositive } from '../../core/checks.ts'
import type { ModelFacts, ModelInfo } from '../../core/model-info.ts'
import { defined } from '../../platform/defined.ts'
import { noop, raceSignal } from '../../streams/signals.ts'
import type { ModelSettings, WireName } from '../provider.ts'

const LOOKUP_MS = 2000
/** How often a service may answer that it cannot say yet. */
const MAX_DEFERRALS = 6

export interface Knowledge {
  /** What was known at the start. */
  info: ModelInfo
  /** What is known now, without asking. */
  current: () => ModelFacts
}

/** Gives nothing when the service cannot say yet. */
export type Ask = (signal: AbortSignal) => Promise<ModelFacts | undefined>

export function createKnowledge(assumed: ModelInfo, options: ModelSettings, ask?: Ask): Knowledge {
  const stated = { ...defined({ ...options.facts }), ...defined({ contextWindowSize: options.contextWindowSize }) }
  for (const limit of ['contextWindowSize', 'maxOutputTokens'] as const) {
    if (stated[limit] !== undefined) assertPositive(stated[limit], `${assumed.provider}: ${limit}`)
  }
  let known: ModelInfo = { ...assumed, ...stated }
  let isAnswered = false
  let deferrals = 0
  /** The one request that all callers wait for. It is cancelled once they have all left. */
  let asking: { controller: AbortController; done: Promise<void>; waiting: number } | undefined

  function start(send: Ask): NonNullable<typeof asking> {
    const controller = new AbortController()
    const timer = setTimeout(() => {
      isAnswered = true
      controller.abort()
    }, LOOKUP_MS)
    const done = raceSignal(send(controller.signal), controller.signal)
      .then(
        (reported) => {
          isAnswered = reported !== undefined || ++deferrals >= MAX_DEFERRALS
          known = { ...assumed, ...defined({ ...reported }), ...stated }
        },
        () => void (isAnswered ||= !controller.signal.aborted),
      )
      .finally(() => clearTimeout(timer))
    return { controller, done, waiting: 0 }
  }

  async function lookUp(signal?: AbortSignal): Promise<ModelFacts> {
    if (!ask || isAnswered || signal?.aborted) return known
    const request = (asking ??= start(ask))
    request.waiting++
    await raceSignal(request.done, signal).catch(noop)
    if (--request.waiting === 0) {
      asking = undefined
      request.controller.abort()
    }
    return known
  }

  return { info: { ...known, ...(ask && { lookUp }) }, current: () => known }
}

/** Only Messages and Responses have a place for a provider's own tool search. */
export function factsOver<Facts extends ModelFacts>(wire: WireName, facts: Facts): Facts {
  if (!facts.toolSearch || wire === 'anthropic' || wire === 'responses') return facts
  const { toolSearch: _, ...rest } = facts
  return rest as Facts
}
