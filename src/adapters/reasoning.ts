/** Providers take an effort or a budget. These give the one from the other. */
import type { Effort } from '../core/model-info.ts'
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

/** OpenAI's value for the setting. For `false` it is the least that the model takes, or none if it never reasons. */
export function openaiEffort(setting: ReasoningSetting, model: string): string | undefined {
  if (setting) return effortOf(setting)
  if (/^(gpt-[34]|chatgpt-)/.test(model)) return undefined
  if (/^gpt-5(-|$)/.test(model)) return 'minimal'
  return /^o\d|gpt-oss/.test(model) ? 'low' : 'none'
}
