import type { ModelInfo } from '../core/model-info.ts'
import { usageOf } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { addUsage, type Usage } from '../frames/usage.ts'
import type { Pricing } from './prices.ts'

type Named = Partial<Pick<ModelInfo, 'model' | 'provider'>>

/** What a run has used so far. */
export interface Meter {
  usage: Usage
  cost: number
  /** The first model that had no price. From then on `cost` is too low. */
  unpriced?: string
  /** Counts the frame's usage. `caller` is the model to charge when the frame names none. */
  add(frame: Frame, caller: Named | undefined): void
}

export function createMeter(pricing: Pricing | undefined): Meter {
  const meter: Meter = {
    usage: { inputTokens: 0, outputTokens: 0 },
    cost: 0,
    add(frame, caller) {
      const usage = usageOf(frame)
      if (!usage) return
      meter.usage = addUsage(meter.usage, usage)
      const { model = 'unknown', provider } = modelOf(frame) ?? caller ?? {}
      const cost = pricing && priceOf(pricing, usage, model, provider)
      if (cost === undefined) meter.unpriced ??= model
      else meter.cost += cost
    },
  }
  return meter
}

/** A price that fails, or is no amount, is not known. */
function priceOf(pricing: Pricing, ...call: Parameters<Pricing>): number | undefined {
  try {
    const cost = pricing(...call)
    return typeof cost === 'number' && cost >= 0 ? cost : undefined
  } catch {
    return undefined
  }
}

function modelOf(frame: Frame): Named | undefined {
  if (frame.type !== 'EVENT') return frame.type === 'STEP' && frame.content.model ? frame.content : undefined
  const data = frame.content.data as Named | undefined
  return typeof data?.model === 'string' ? data : undefined
}
