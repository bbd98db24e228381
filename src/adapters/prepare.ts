/** From the request that a stage was given to the one that its model takes. */
import type { ModelFacts } from '../core/model-info.ts'
import type { ModelRequest } from '../core/request.ts'
import { event } from '../frames/factories.ts'
import type { Origin } from '../frames/messages.ts'
import type { Frame } from '../frames/types.ts'
import { warn } from '../platform/warn.ts'
import { fitSettings } from './facts/fit.ts'
import { findUntaken, isNeutral } from './facts/optional.ts'
import { runningSizes } from './facts/size.ts'
import type { MediaRules } from './provider.ts'
import { repair, type Repaired, type Rules } from './repair.ts'
import { offerTools, type ToolTaker } from './schemas/tools.ts'

export interface Target {
  rules: Rules
  /** Without one, the tools and the settings go as they are. */
  taker?: ToolTaker
}

/** The events say what was left out or changed. */
export type Preparer = (request: ModelRequest, facts: ModelFacts) => { request: Repaired; events: Frame[] }

/** Tool names may come from a server's clients, so what is remembered of them has a bound. */
const MAX_WARNINGS = 1000

export function createPreparer({ rules, taker }: Target, origin: Origin): Preparer {
  const warned = new Set<string>()
  const isNews = (subject: string): boolean =>
    warned.size < MAX_WARNINGS && !warned.has(subject) && !!warned.add(subject)
  const notTaken = (names: string[]): string =>
    `${origin.provider}/${origin.model} is not sent what it does not take in this request: ${names.join(', ')}`

  /** The rules for the attachments that the model reads. A new object makes `repair` begin again. */
  let own: Rules | undefined
  let modalities: ModelFacts['modalities']

  return (given, facts) => {
    const offer = taker ? offerTools(given.params, taker, facts, origin.provider) : undefined
    if (!own || modalities !== facts.modalities) own = { ...rules, media: readable(rules.media, facts) }
    modalities = facts.modalities
    const request = repair({ ...given, params: offer?.params ?? given.params }, origin, own)
    const { params, changes } = fitSettings(request.params, facts, taker?.wire, () => runningSizes(given).at(-1) ?? 0)
    const untaken = taker ? findUntaken(params, facts, taker) : []
    const settings = [...untaken.filter((name) => !isNeutral(name, params)), ...new Set(offer?.unmet)]
    for (const name of untaken) params[name] = undefined
    if (!params.tools) params.parallelToolCalls = undefined

    const omitted = offer?.omitted ?? []
    for (const { message } of omitted) if (isNews(message)) warn(message)
    const news = settings.filter(isNews)
    if (news.length > 0) warn(notTaken(news), 'SettingWarning')
    const events = [
      ...omitted.map((data) => event('tool_omitted', data)),
      ...request.omitted.map((message) => event('attachment_omitted', { message })),
      ...request.orphans.map((message) => event('result_omitted', { message })),
      ...changes.map((message) => event('setting_changed', { message })),
      ...(settings.length > 0 ? [event('setting_omitted', { settings, message: notTaken(settings) })] : []),
    ]
    return { request: { ...request, params }, events }
  }
}

function readable(media: MediaRules, { modalities }: ModelFacts): MediaRules {
  return modalities ? Object.fromEntries(modalities.map((type) => [type, media[type]])) : media
}
