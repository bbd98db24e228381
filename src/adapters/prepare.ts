/** From the request that a stage was given to the one that its model takes. */
import type { ModelFacts } from '../core/model-info.ts'
import type { ModelRequest } from '../core/request.ts'
import { event } from '../frames/factories.ts'
import type { Origin } from '../frames/messages.ts'
import type { Frame } from '../frames/types.ts'
import { warn } from '../platform/warn.ts'
import { fitSettings } from './facts/fit.ts'
import { runningSizes } from './facts/size.ts'
import type { MediaRules, Protocol } from './provider.ts'
import { repair, type Repaired, type Rules } from './repair.ts'
import type { Dialect } from './schemas/portable.ts'
import { offerTools } from './schemas/tools.ts'

export interface Target {
  rules: Rules
  protocol?: Protocol
  /** Without one, the tools' schemas go as they are. */
  dialect?: Dialect
}

/** The events say what was left out or changed. */
export type Preparer = (request: ModelRequest, facts: ModelFacts) => { request: Repaired; events: Frame[] }

export function createPreparer({ rules, protocol, dialect }: Target, origin: Origin): Preparer {
  const warned = new Set<string>()

  return (given, facts) => {
    const offer = dialect ? offerTools(given.params, dialect, origin.provider) : { params: given.params, omitted: [] }
    for (const { message } of offer.omitted) {
      if (!warned.has(message)) warn(message)
      warned.add(message)
    }
    const media = readable(rules.media, facts)
    const request = repair({ messages: given.messages, params: offer.params }, origin, { ...rules, media })
    const { params, changes } = fitSettings(request.params, facts, protocol, () => runningSizes(given).at(-1) ?? 0)
    const events = [
      ...offer.omitted.map((data) => event('tool_omitted', data)),
      ...request.omitted.map((message) => event('attachment_omitted', { message })),
      ...request.orphans.map((message) => event('result_omitted', { message })),
      ...changes.map((message) => event('setting_changed', { message })),
    ]
    return { request: { ...request, params }, events }
  }
}

function readable(media: MediaRules, { modalities }: ModelFacts): MediaRules {
  return modalities ? Object.fromEntries(modalities.map((type) => [type, media[type]])) : media
}
