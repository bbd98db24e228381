import type { Fields } from '../provider.ts'

/** What a model takes. Each generation of Claude refuses something that the one before it took. */
export interface Traits {
  takesEffort: boolean
  takesBudget: boolean
  takesTemperature: boolean
  /** The least thinking that it allows. */
  thinkingOff: Fields
}

/** A model that is not Claude is sent what was asked for. */
export function traitsOf(model: string): Traits {
  const [, family = '', major, minor = 0] = /claude-(?:([a-z]+)-)?(\d+)(?:[-.](\d)(?!\d))?/.exec(model) ?? []
  const version = major ? Number(`${major}.${minor}`) : 4.6
  const alwaysThinks = /fable|mythos/.test(family) || (family === 'opus' && version >= 5.5)
  const type = family === 'sonnet' && version >= 5.5 ? 'between_tools' : 'disabled'
  return {
    takesEffort: version >= 4.6,
    takesBudget: version <= 4.6,
    takesTemperature: version <= 4.6,
    thinkingOff: alwaysThinks ? { effort: 'low' } : { thinking: { type } },
  }
}
