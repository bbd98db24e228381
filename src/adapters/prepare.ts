/** From the request that a stage was given to the one that its model takes. */
import type { ModelFacts } from '../core/model-info.ts'
import type { ModelRequest } from '../core/request.ts'
import { event } from '../frames/factories.ts'
import type { Origin } from '../frames/messages.ts'
import type { Frame } from '../frames/types.ts'
import { warn } from '../platform/warn.ts'
import { createEarlier } from './earlier.ts'
import { failure } from './errors.ts'
import { fitSettings } from './facts/fit.ts'
import { findUntaken, isNeutral } from './facts/optional.ts'
import { promptSize } from './facts/size.ts'
import type { MediaRules } from './provider.ts'
import { repairMessages, repairParams, type Repaired, type Rules } from './repair.ts'
import { offerTools, type ToolTaker } from './schemas/tools.ts'

export interface Target {
  rules: Rules
  /** Without one, the tools and the settings go as they are. */
  taker?: ToolTaker
  /** The wire's items for some messages. With it, a request's `messages` are only those after its `earlier`. */
  translate?: (request: ModelRequest, facts: ModelFacts, isStart: boolean) => unknown[]
}

/** The events say what was left out or changed. */
export type Preparer = (request: ModelRequest, facts: ModelFacts) => { request: Repaired; events: Frame[] }

/** Tool names may come from a server's clients, so what is remembered of them has a bound. */
const MAX_WARNINGS = 1000

export function createPreparer({ rules, taker, translate }: Target, origin: Origin): Preparer {
  const warned = new Set<string>()
  const isNews = (subject: string): boolean =>
    warned.size < MAX_WARNINGS && !warned.has(subject) && !!warned.add(subject)
  const notTaken = (names: string[]): string =>
    `${origin.provider}/${origin.model} is not sent what it does not take in this request: ${names.join(', ')}`

  const findEarlier = createEarlier()

  return (given, facts) => {
    const offer = taker ? offerTools(given.params, taker, facts, origin.provider) : undefined
    const offered = new Map<string, string>()
    const repaired = repairParams(offer?.params ?? given.params, origin, offered)
    const { params, changes } = fitSettings(repaired, facts, taker?.wire, () => promptSize(given))
    const untaken = taker ? findUntaken(params, facts, taker) : []
    const settings = [...untaken.filter((name) => !isNeutral(name, params)), ...new Set(offer?.unmet)]
    for (const name of untaken) params[name] = undefined
    if (!params.tools) params.parallelToolCalls = undefined

    const own = { ...rules, media: readable(rules.media, facts) }
    const earlier =
      translate &&
      findEarlier(given.messages, params, facts, {
        repair: (messages, before) => repairMessages(messages, origin, own, { earlier: before, isAnswered: true }),
        translate: (messages, settings, isStart) => translate({ messages, params: settings }, facts, isStart),
      })
    const request = repairMessages(given.messages.slice(earlier?.length), origin, own, { earlier })
    if (request.messages.length === 0) throw failure('invalid_request', 'The request has no messages')
    const toolNames = new Map([...(earlier?.toolNames ?? []), ...request.toolNames, ...offered])

    const omitted = offer?.omitted ?? []
    for (const { message } of omitted) if (isNews(message)) warn(message)
    const news = settings.filter(isNews)
    if (news.length > 0) warn(notTaken(news), 'SettingWarning')
    const events = [
      ...omitted.map((data) => event('tool_omitted', data)),
      ...request.omitted.map((message) => event('attachment_omitted', { message })),
      ...[...(earlier?.orphans ?? []), ...request.orphans].map((message) => event('result_omitted', { message })),
      ...changes.map((message) => event('setting_changed', { message })),
      ...(settings.length > 0 ? [event('setting_omitted', { settings, message: notTaken(settings) })] : []),
    ]
    return { request: { ...request, params, toolNames, earlier }, events }
  }
}

function readable(media: MediaRules, { modalities }: ModelFacts): MediaRules {
  return modalities ? Object.fromEntries(modalities.map((type) => [type, media[type]])) : media
}
