/** Providers take an effort or a budget. These give the one from the other. */
import type { Effort, ModelFacts } from '../core/model-info.ts'
import type { ReasoningSetting } from './provider.ts'

type Wanted = Exclude<ReasoningSetting, false>

const BUDGETS: Record<Effort, number> = {
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 32_768,
}

/** From least to most. */
export const EFFORTS = Object.keys(BUDGETS) as Effort[]

export function effortOf({ effort, budgetTokens = BUDGETS.medium }: Wanted): Effort {
  return effort ?? (budgetTokens <= BUDGETS.low ? 'low' : budgetTokens <= BUDGETS.medium ? 'medium' : 'high')
}

export function budgetOf({ effort = 'medium', budgetTokens }: Wanted): number {
  return budgetTokens ?? BUDGETS[effort]
}

/** OpenAI's value for a setting that has been fitted to the model, or nothing if the model takes no level. */
export function openaiEffort(setting: ReasoningSetting, { efforts, thinkingBudget }: ModelFacts): string | undefined {
  if (!setting) return 'none'
  return efforts?.length === 0 && !thinkingBudget ? undefined : effortOf(setting)
}
