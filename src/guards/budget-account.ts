import type { ModelInfo } from '../core/model-info.ts'
import { end, error } from '../frames/factories.ts'
import { usageOf } from '../frames/guards.ts'
import type { Frame, Terminal } from '../frames/types.ts'
import { createMeter, type Meter } from '../observe/meter.ts'
import type { Pricing } from '../observe/prices.ts'

export interface Limits {
  tokens: number
  cost: number | undefined
  pricing: Pricing | undefined
}

/**
 * The usage of one run. Two meters count it, and either can reach the limit, so they are never added together.
 * `source`, at each model and tool, sees usage soonest. `exit`, on the run's output, sees all of it, such as the cost
 * of a summary or of a step replayed from a journal.
 */
export interface Account {
  charge(place: 'source' | 'exit', frame: Frame, caller: ModelInfo | undefined): void
  /** The terminal to give in place of another model call, once there is one. */
  refusal?: Terminal
  /** Fires when the limit is reached. */
  limitReached: AbortSignal
}

export function openAccount(limits: Limits): Account {
  const meters = { source: createMeter(limits.pricing), exit: createMeter(limits.pricing) }
  const controller = new AbortController()
  const account: Account = {
    limitReached: controller.signal,
    charge(place, frame, caller) {
      if (account.refusal || !usageOf(frame)) return
      meters[place].add(frame, caller)
      account.refusal = refusalOf(meters[place], limits)
      if (account.refusal) controller.abort(new DOMException('The budget is spent', 'AbortError'))
    },
  }
  return account
}

function refusalOf(meter: Meter, { tokens, cost }: Limits): Terminal | undefined {
  const used = meter.usage.inputTokens + meter.usage.outputTokens
  if (used >= tokens) return end('budget', { detail: `The budget of ${tokens} tokens is spent: ${used} were used` })
  if (cost === undefined) return undefined
  if (meter.unpriced !== undefined) {
    const message = `The budget has no price for the model "${meter.unpriced}". Add it to prices.`
    return error({ message, source: 'budget', kind: 'invalid_request', retryable: false })
  }
  const detail = `The budget of ${cost} is spent: the cost is ${Number(meter.cost.toPrecision(6))}`
  return meter.cost >= cost ? end('budget', { detail }) : undefined
}
