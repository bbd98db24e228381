/** A list of configurations, checked, with their presets filled in. */
import type { Layer } from '../core/types.ts'
import type { Params } from '../frames/params.ts'
import type { RetryOptions } from '../layers/retry.ts'
import { assertAtLeastOne } from '../layers/shared.ts'
import { defined } from '../platform/defined.ts'
import { assertSettings, type ModelSettings } from './policy.ts'

export interface ModelConfig extends ModelSettings, Pick<Params, 'providerOptions'> {
  alias: string
  /** The alias of the configuration that gives this one the fields it lacks. */
  preset?: string
  /** `provider/model`. A configuration without one serves only as a preset. */
  model?: string
  baseURL?: string
  apiKey?: string
  fetch?: typeof fetch
  /** The alias of the model that takes over when this one fails. `false` drops the preset's. */
  fallback?: string | false
  /** How many attempts fail, or give an unusable reply, before the fallback takes over: 3 by default. */
  fallbackAfter?: number
  /** How the attempts are spaced. */
  retry?: RetryOptions
  /** Around each attempt, such as a limiter or an observer. */
  layers?: readonly Layer[]
}

const FIELDS = 'alias preset model baseURL apiKey fetch fallback fallbackAfter retry layers providerOptions'.split(' ')

/** Gives the function that finds a configuration by its alias, or throws. */
export function indexConfigs(configs: readonly ModelConfig[]): (alias: string) => ModelConfig {
  if (!Array.isArray(configs)) throw new TypeError('A catalogue needs an array of model configurations')
  const given = new Map<string, ModelConfig>()
  for (const config of configs as ModelConfig[]) {
    if (typeof config?.alias !== 'string' || !config.alias) throw new TypeError('Each model needs an alias')
    if (given.has(config.alias)) throw new TypeError(`Two models have the alias ${config.alias}`)
    assertSettings(config, FIELDS, `Model ${config.alias}`)
    assertAtLeastOne(config.fallbackAfter ?? 1, `Model ${config.alias}: fallbackAfter`)
    given.set(config.alias, config)
  }

  function find(from: Map<string, ModelConfig>, alias: string, where = ''): ModelConfig {
    const config = from.get(alias)
    if (config) return config
    throw new TypeError(`Unknown model alias ${alias}${where}. The aliases are: ${[...from.keys()].join(', ')}`)
  }

  function complete(config: ModelConfig, heirs: string[]): ModelConfig {
    const { alias, preset, fallback } = config
    if (heirs.includes(alias)) throw new TypeError(`The presets form a cycle: ${[...heirs, alias].join(' -> ')}`)
    if (fallback) find(given, fallback, `, the fallback of ${alias}`)
    if (preset === undefined) return { ...config }
    return inherit(complete(find(given, preset, `, the preset of ${alias}`), [...heirs, alias]), config)
  }

  const completed = new Map([...given].map(([alias, config]) => [alias, complete(config, [])]))
  return (alias) => find(completed, alias)
}

/** A key belongs to its provider and its address, so it is not inherited by a model that has another of either. */
function inherit({ apiKey, baseURL, ...preset }: ModelConfig, config: ModelConfig): ModelConfig {
  const differ = (a: string | undefined, b: string | undefined): boolean => Boolean(a && b && a !== b)
  const isSameProvider = !differ(preset.model?.split('/')[0], config.model?.split('/')[0])
  const isSameAddress = isSameProvider && !differ(baseURL, config.baseURL)
  const stated = defined(config)
  return {
    ...preset,
    ...(isSameProvider && baseURL && { baseURL }),
    ...(isSameAddress && apiKey && { apiKey }),
    ...stated,
  }
}
