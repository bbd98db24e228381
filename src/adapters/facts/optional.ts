/** The settings that only some providers take. One that would be refused or ignored is left out, and named. */
import type { ModelFacts } from '../../core/model-info.ts'
import type { Params } from '../../frames/params.ts'
import type { WireName } from '../provider.ts'

export const OPTIONAL_SETTINGS = [
  'topP',
  'topK',
  'seed',
  'presencePenalty',
  'frequencyPenalty',
  'parallelToolCalls',
  'serviceTier',
  'cacheKey',
  'cacheTtl',
  'cacheBreakpoints',
  'logprobs',
] as const

export type OptionalSetting = (typeof OPTIONAL_SETTINGS)[number]

interface Situation {
  params: Params
  facts: ModelFacts
  /** The model takes no setting that changes how it samples, at least while it thinks. */
  isFixed: boolean
}

type Rule = boolean | ((situation: Situation) => boolean)

const samples: Rule = ({ isFixed }) => !isFixed
const OPENAI: Partial<Record<OptionalSetting, Rule>> = {
  topP: samples,
  logprobs: samples,
  parallelToolCalls: true,
  serviceTier: true,
  cacheKey: true,
  cacheTtl: ({ params: { cacheTtl }, facts }) => cacheTtl === '24h' || (cacheTtl === '30m' && !!facts.cacheBreakpoints),
  cacheBreakpoints: ({ facts }) => facts.cacheBreakpoints === true,
}
const SAMPLING = { topP: samples, topK: samples, seed: true, presencePenalty: samples, frequencyPenalty: samples }

/** What each protocol has a place for. */
const TAKEN: Record<WireName, Partial<Record<OptionalSetting, Rule>>> = {
  anthropic: {
    // Claude takes a temperature or a topP, but not both.
    topP: ({ params, facts, isFixed }) => !isFixed && (!!facts.local || params.temperature === undefined),
    topK: samples,
    parallelToolCalls: true,
    serviceTier: ({ params }) => params.serviceTier === 'auto' || params.serviceTier === 'standard_only',
    cacheTtl: ({ params }) => params.cacheTtl === '5m' || params.cacheTtl === '1h',
    cacheBreakpoints: true,
  },
  chat: { ...OPENAI, ...SAMPLING },
  responses: OPENAI,
  gemini: { ...SAMPLING, serviceTier: true, logprobs: true },
  aiSdk: SAMPLING,
}

export interface Taker {
  wire: WireName
  lacks?: readonly string[]
  /** It passes Anthropic's cache marks on, and so their lifetime. */
  cacheMarks?: boolean
}

/** The names of the settings of a fitted request that cannot be sent. */
export function findUntaken(params: Params, facts: ModelFacts, { wire, lacks, cacheMarks }: Taker): OptionalSetting[] {
  return OPTIONAL_SETTINGS.filter((name) => {
    if (params[name] === undefined) return false
    const rule = TAKEN[cacheMarks && /^cache(Ttl|Breakpoints)$/.test(name) ? 'anthropic' : wire][name]
    const isFixed = isSamplingFixed(params, facts) || (wire === 'anthropic' && Boolean(params.reasoning))
    return lacks?.includes(name) || !(typeof rule === 'function' ? rule({ params, facts, isFixed }) : rule)
  })
}

/** Whether a setting asks for nothing but what happens without it, so that nobody need be told of its loss. */
export function isNeutral(name: OptionalSetting, params: Params): boolean {
  if (name === 'parallelToolCalls') return params[name] !== false || !params.tools
  return name === 'topP' ? params[name] === 1 : params[name] === false || (params[name] === 0 && /Penalty/.test(name))
}

export function isSamplingFixed({ reasoning }: Params, { temperature, thinking }: ModelFacts): boolean {
  const isThinking = reasoning ?? (thinking === 'default' || thinking === 'always')
  return temperature === false || (temperature === 'without_thinking' && Boolean(isThinking))
}
