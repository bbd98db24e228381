import { withSettings } from '../adapters/model.ts'
import { withInfo } from '../core/compose.ts'
import { mapRequest } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { DEFAULT_MAX_TOKENS, type Params } from '../frames/params.ts'
import { USUAL_ATTEMPTS } from '../layers/question.ts'
import { escalate } from '../layers/reask.ts'
import type { ModelSettings } from './policy.ts'

/** A request's own settings go over these, but never over the cap. */
export function settingLayers(
  { maxTokensCap, ...settings }: ModelSettings,
  providerOptions: Params['providerOptions'],
  fallbackAfter: number,
): Layer[] {
  const cap = maxTokensCap ?? Infinity
  const defaults: Layer = (inner) => {
    function fill(params: Params): Params {
      const merged: Params = { providerOptions, ...settings, ...params }
      const { maxTokens = inner.info?.settings?.maxTokens ?? DEFAULT_MAX_TOKENS } = merged
      return maxTokens > cap ? lowerTo(cap, merged) : merged
    }
    const filling = mapRequest(({ messages, params }) => ({ messages, params: fill(params) }))
    return withInfo(filling(inner), inner.info && withSettings(inner.info, fill({})))
  }
  if (maxTokensCap === undefined) return [defaults]
  return [defaults, escalate({ maxTokensCap, maxAttempts: Math.min(USUAL_ATTEMPTS, fallbackAfter) })]
}

/** A provider refuses a reasoning budget that leaves no room for the answer. */
function lowerTo(maxTokens: number, params: Params): Params {
  const { reasoning } = params
  if (!reasoning || (reasoning.budgetTokens ?? 0) < maxTokens) return { ...params, maxTokens }
  return { ...params, maxTokens, reasoning: { ...reasoning, budgetTokens: Math.floor(maxTokens / 2) } }
}
