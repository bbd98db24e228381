import { assertFunction } from '../core/checks.ts'
import { wrap } from '../core/compose.ts'
import type { Stage } from '../core/types.ts'
import { retry } from '../layers/retry.ts'
import { inTurn } from './in-turn.ts'
import { memoise } from './memoise.ts'
import { indexConfigs, type ModelConfig } from './model-configs.ts'
import { assertPolicy, assertTier, mergeSettings, own, TIER_SETTINGS, TIERS } from './policy.ts'
import type { ModelSettings, Policy, Tier } from './policy.ts'
import { resolveModel } from './providers.ts'
import { createScope, type Choice, type Scope } from './scope.ts'
import { settingLayers } from './setting-layers.ts'

export interface CatalogueOptions {
  /** The alias for each role, or one for each tier. A role that is not here is taken as an alias. */
  roles?: Record<string, string | Partial<Record<Tier, string>>>
  /** Makes a model in place of `resolveModel`. It is called once for each alias, when that is first needed. */
  build?(config: ModelConfig & { model: string }): Stage
}

export interface Catalogue {
  /** The model of this alias, with its settings and its fallbacks. It is the same stage each time. */
  model(alias: string): Stage
  scope(policy?: Policy): Scope
}

/**
 * Models by alias, with their settings and fallbacks, and the roles that they fill. A model is built when it is first
 * needed. An unknown alias or field throws here.
 *
 * @example
 * const models = catalogue([{ alias: 'quick', model: 'anthropic/claude-haiku-5-5' }], { roles: { writer: 'quick' } })
 * const writer = agent({ model: models.scope().model('writer') })
 */
export function catalogue(configs: readonly ModelConfig[], options: CatalogueOptions = {}): Catalogue {
  const { roles = {}, build = buildFromName } = options
  assertFunction(build, 'catalogue: build')
  const configOf = indexConfigs(configs)

  function callable(alias: string): ModelConfig & { model: string } {
    const { model, ...config } = configOf(alias)
    if (model === undefined) throw new TypeError(`${alias} names no model, so it serves only as a preset`)
    return { ...config, model }
  }

  for (const { fallback: spare } of configs) if (spare) callable(spare)
  for (const [role, choice] of Object.entries(roles)) {
    const byTier = typeof choice === 'string' ? { standard: choice } : choice
    if (Object.keys(byTier ?? {}).length === 0) throw new TypeError(`The role ${role} names no model`)
    Object.keys(byTier).forEach(assertTier)
    Object.values(byTier).forEach(callable)
  }

  const bare = memoise((alias) => {
    const config = callable(alias)
    const built = build(config)
    assertFunction(built, `catalogue: what build gives for ${alias}`)
    return wrap(built, ...(config.layers ?? []))
  })

  /** Models may name each other as fallbacks. Each is tried once. */
  function assemble(first: string, settingsOf: (alias: string) => ModelSettings): Stage {
    const aliases = new Set([first])
    for (const alias of aliases) aliases.add(configOf(alias).fallback || alias)
    const candidates = [...aliases].map((alias, at) => {
      const { retry: spacing, fallbackAfter = 3, providerOptions } = configOf(alias)
      const layers = settingLayers(settingsOf(alias), providerOptions, at < aliases.size - 1 ? fallbackAfter : Infinity)
      return { alias, model: wrap(bare(alias), ...layers), spacing, fallbackAfter }
    })
    if (candidates.length > 1) return inTurn(candidates)
    // A model that stands alone leaves retrying to the agent or helper that calls it.
    const { model, spacing } = candidates[0]!
    return spacing ? wrap(model, retry(spacing)) : model
  }

  function aliasOf(role: string, effort: Tier): string {
    const choice = own(roles, role) ?? (configs.some(({ alias }) => alias === role) ? role : undefined)
    if (choice === undefined) {
      const known = new Set([...Object.keys(roles), ...configs.map(({ alias }) => alias)])
      throw new TypeError(`Unknown role ${role}. The roles and aliases are: ${[...known].join(', ')}`)
    }
    if (typeof choice === 'string') return choice
    const nearest = [...TIERS.slice(0, TIERS.indexOf(effort) + 1).reverse(), ...TIERS]
    return nearest.map((tier) => choice[tier]).find(Boolean)!
  }

  function choose(role: string, { effort = 'standard', model, models, roles: overrides }: Policy): Choice {
    const override = own(overrides, role)
    const usual = override?.model ?? aliasOf(role, effort)
    const alias = override?.model ?? model ?? usual
    const settingsOf = (each: string): ModelSettings =>
      mergeSettings(configOf(each), TIER_SETTINGS[effort], own(models, each), override)
    return { alias, settings: settingsOf(alias), build: () => assemble(alias, settingsOf) }
  }

  const root = createScope({ choose, check: (policy) => assertPolicy(policy, callable) }, {})
  return {
    model: memoise((alias) => assemble(alias, (each) => mergeSettings(configOf(each)))),
    scope: (policy = {}) => root.with(policy),
  }
}

function buildFromName({ model, baseURL, apiKey, fetch }: ModelConfig & { model: string }): Stage {
  return resolveModel(model, { baseURL, apiKey, fetch })
}
