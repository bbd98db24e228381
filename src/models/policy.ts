/** Which model a role gets, and how much room. A policy is plain data, and has no place for a key. */
import type { Params } from '../frames/params.ts'
import { assertAtLeastOne } from '../layers/shared.ts'

export const TIERS = ['economy', 'standard', 'high', 'max'] as const

export type Tier = (typeof TIERS)[number]

export interface ModelSettings extends Pick<Params, 'maxTokens' | 'temperature' | 'reasoning'> {
  /** No request gets more. With a cap, a reply that runs out of room is asked for again with more, up to it. */
  maxTokensCap?: number
}

/** From the weakest to the strongest. The catalogue is weaker than all of them. */
export interface Policy {
  /** `'standard'` by default. */
  effort?: Tier
  /** The alias of the model for every role. */
  model?: string
  /** Settings by alias. */
  models?: Record<string, ModelSettings>
  /** A model and settings by role. */
  roles?: Record<string, ModelSettings & { model?: string }>
}

export const TIER_SETTINGS: Record<Tier, ModelSettings> = {
  economy: { maxTokensCap: 16_000 },
  standard: {},
  high: { maxTokens: 16_000, maxTokensCap: 32_000 },
  max: { maxTokens: 32_000, maxTokensCap: 64_000 },
}

const SETTING_NAMES = ['maxTokens', 'maxTokensCap', 'temperature', 'reasoning'] as const

export function assertTier(tier: unknown): void {
  if (!TIERS.includes(tier as Tier)) throw new TypeError(`Unknown effort ${String(tier)}. Use ${TIERS.join(', ')}`)
}

/** A misspelt setting would otherwise do nothing, without a word. */
export function assertFields(value: object, known: readonly string[], what: string): void {
  if (typeof value !== 'object' || value === null) throw new TypeError(`${what} must be an object`)
  const unknown = Object.keys(value).find((key) => !known.includes(key))
  if (unknown !== undefined) throw new TypeError(`${what} has no field ${unknown}. Its fields are ${known.join(', ')}`)
}

export function assertSettings(settings: ModelSettings, otherFields: readonly string[], what: string): void {
  assertFields(settings, [...otherFields, ...SETTING_NAMES], what)
  for (const name of ['maxTokens', 'maxTokensCap'] as const) {
    if (settings[name] !== undefined) assertAtLeastOne(settings[name], `${what}: ${name}`)
  }
}

export function assertPolicy(policy: Policy, assertAlias: (alias: string) => void): void {
  assertFields(policy, ['effort', 'model', 'models', 'roles'], 'A policy')
  const { effort = 'standard', model, models = {}, roles = {} } = policy
  assertTier(effort)
  for (const [alias, each] of Object.entries(models)) assertSettings(each, [], `The policy for model ${alias}`)
  for (const [role, each] of Object.entries(roles)) assertSettings(each, ['model'], `The policy for role ${role}`)
  for (const alias of [model, ...Object.keys(models), ...Object.values(roles).map((each) => each.model)]) {
    if (alias !== undefined) assertAlias(alias)
  }
}

/** One flat policy, field by field, so that it does not grow with the depth of its scope. */
export function mergePolicies(parent: Policy, child: Policy): Policy {
  const merged = { ...parent, ...child }
  if (child.models) merged.models = mergeEach(parent.models, child.models)
  if (child.roles) merged.roles = mergeEach(parent.roles, child.roles)
  return merged
}

function mergeEach<Entry>(parent: Record<string, Entry> = {}, child: Record<string, Entry>): Record<string, Entry> {
  const merged = Object.entries(child).map(([name, entry]) => [name, { ...own(parent, name), ...entry }] as const)
  return { ...parent, ...Object.fromEntries(merged) }
}

/** Later settings go over earlier ones. A `maxTokens` lifts a weaker cap, and a cap lowers any other. */
export function mergeSettings(...levels: (ModelSettings | undefined)[]): ModelSettings {
  const merged: ModelSettings = {}
  for (const level of levels) {
    for (const name of SETTING_NAMES) if (level?.[name] !== undefined) Object.assign(merged, { [name]: level[name] })
    const { maxTokens = 0, maxTokensCap = Infinity } = merged
    if (maxTokens <= maxTokensCap) continue
    if (level?.maxTokensCap === undefined) merged.maxTokensCap = maxTokens
    else merged.maxTokens = maxTokensCap
  }
  return merged
}

export function own<Value>(record: Record<string, Value> | undefined, name: string): Value | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined
}
