/** Turns each setting into the nearest that the model takes. */
import type { Effort, ModelFacts } from '../../core/model-info.ts'
import { DEFAULT_MAX_TOKENS, type Params } from '../../frames/params.ts'
import type { WireName } from '../provider.ts'
import { effortOf, EFFORTS } from '../reasoning.ts'
import { isSamplingFixed } from './optional.ts'

/** Code and data have more tokens than their size suggests. */
const DENSE_TEXT = 1.4

export interface Fitted {
  params: Params
  /** The changes that a caller would not expect, in words. */
  changes: string[]
}

export function fitSettings(
  given: Params,
  facts: ModelFacts,
  protocol: WireName | undefined,
  promptSize: () => number,
): Fitted {
  const params = { ...given, maxTokens: fitCap(given.maxTokens, facts, promptSize) }
  const changes: string[] = []
  const { thinking, forcedToolChoice = true } = facts

  function stopThinking(why: string): void {
    if (params.reasoning) changes.push(`Thinking is off for this call, since ${why}`)
    if (params.reasoning || thinking !== 'optional') params.reasoning = false
  }

  if (params.tools && protocol === 'chat' && facts.protocol === 'responses' && thinking !== 'always') {
    stopThinking('the model takes tools and reasoning together only on the Responses API')
  }
  const choice = params.toolChoice
  if (choice === 'required' || typeof choice === 'object') {
    if (!forcedToolChoice || (forcedToolChoice === 'without_thinking' && thinking === 'always')) {
      params.toolChoice = 'auto'
      changes.push('toolChoice is auto for this call, since the model cannot be forced to call a tool')
    } else {
      if (forcedToolChoice === 'without_thinking') stopThinking('the model cannot think before a forced call')
      const named = params.tools?.filter(({ name }) => typeof choice === 'object' && name === choice.name)
      if (facts.namedToolChoice === false && named?.length)
        Object.assign(params, { tools: named, toolChoice: 'required' })
    }
  }

  params.reasoning = fitReasoning(params.reasoning, facts)
  if (isSamplingFixed(params, facts)) params.temperature = undefined
  return { params, changes }
}

function fitReasoning(setting: Params['reasoning'], { thinking, efforts = [] }: ModelFacts): Params['reasoning'] {
  if (setting === undefined || thinking === 'never') return undefined
  if (setting === false) return thinking === 'always' && { effort: nearest('minimal', efforts) ?? 'low' }
  const wanted = effortOf(setting)
  const effort = nearest(wanted, efforts) ?? wanted
  return effort === wanted ? setting : { ...setting, effort }
}

/** Of two that are as near, the lower. */
function nearest(wanted: Effort, offered: readonly Effort[]): Effort | undefined {
  const distance = (effort: Effort): number => Math.abs(EFFORTS.indexOf(effort) - EFFORTS.indexOf(wanted))
  return EFFORTS.filter((effort) => offered.includes(effort)).sort((a, b) => distance(a) - distance(b))[0]
}

/** Nothing stands for the usual default. Many servers count the cap against the window. */
function fitCap(given: number | undefined, facts: ModelFacts, promptSize: () => number): number | undefined {
  const { contextWindowSize: window = Infinity, maxOutputTokens = Infinity } = facts
  let cap = Math.min(given ?? DEFAULT_MAX_TOKENS, maxOutputTokens)
  if (window < Infinity && (given === undefined || cap >= window)) {
    // A prompt that leaves almost no room is better refused, and so compacted, than answered with a few words.
    const room = Math.max(window - promptSize() * DENSE_TEXT, Math.min(window / 16, 4096))
    cap = Math.ceil(Math.min(cap, window / 2, room))
  }
  return cap === DEFAULT_MAX_TOKENS && given === undefined ? undefined : cap
}
