import { factsFromTable } from '../../adapters/facts/table.ts'
import { providers } from '../../adapters/providers.ts'
import type { ModelFacts } from '../../core/model-info.ts'
import { describeError } from '../../frames/errors.ts'
import { anthropicRules } from './anthropic.ts'
import { chatRules } from './chat.ts'
import { geminiRules } from './gemini.ts'
import { responsesRules } from './responses.ts'
import { isObject, type Refusal, type Rulebook, type Target, type Wire } from './rule.ts'

export type RequestProtocol = 'anthropic' | 'chat' | 'responses' | 'gemini'

export interface CheckRequestOptions {
  /**
   * Whose rules apply, as in `'mistral'`. By default it is the provider that the model's name begins with,
   * `'compatible'` for a name with a slash, and otherwise the protocol's owner.
   */
  provider?: string
  /** The model's name, where the body has none: Gemini has it in the URL. */
  model?: string
  /** What the model takes, over what the table of models says. */
  facts?: ModelFacts
}

const RULEBOOKS: Record<RequestProtocol, Rulebook> = {
  anthropic: anthropicRules,
  chat: chatRules,
  responses: responsesRules,
  gemini: geminiRules,
}

/**
 * The reasons why the service would refuse this request body. An empty list means that no known rule is broken.
 * A malformed body gives reasons too. Only an unknown protocol or provider throws.
 *
 * @example checkRequest('anthropic', { model: 'claude-sonnet-5-6', messages: [] }) // ['max_tokens: Field required', ...]
 */
export function checkRequest(protocol: RequestProtocol, body: unknown, options: CheckRequestOptions = {}): string[] {
  if (!Object.hasOwn(RULEBOOKS, protocol)) {
    throw new TypeError(
      `checkRequest: the protocol must be one of ${Object.keys(RULEBOOKS).join(', ')}, not ${protocol}`,
    )
  }
  assertProvider(options.provider)
  let sent: unknown
  try {
    sent = JSON.parse(typeof body === 'string' ? body : JSON.stringify(body))
  } catch (thrown) {
    return [`The request body is not valid JSON: ${describeError(thrown)}`]
  }
  if (!isObject(sent)) return ['The request body must be a JSON object']
  const refusals = findRefusals(protocol, sent, targetOf(protocol, sent, options))
  return [...new Set(refusals.map(({ message }) => message))]
}

export function assertProvider(name: string | undefined): void {
  if (name === undefined || providers.has(name)) return
  throw new TypeError(`The provider must be one of ${[...providers.keys()].join(', ')}, not ${name}`)
}

export function targetOf(protocol: RequestProtocol, body: Wire, options: CheckRequestOptions): Target {
  const model = typeof body.model === 'string' ? body.model : (options.model ?? '')
  const likely = protocol === 'gemini' ? protocol : model.includes('/') ? 'compatible' : model.split('-')[0]!
  const provider = providers.get(options.provider ?? likely) ?? providers.get(RULEBOOKS[protocol].owner)!
  return { provider, facts: { ...factsFromTable(provider.name, model), ...provider.facts, ...options.facts } }
}

export function findRefusals(protocol: RequestProtocol, body: Wire, target: Target): Refusal[] {
  const refusals: Refusal[] = []
  for (const rule of RULEBOOKS[protocol].rules) {
    try {
      for (const each of rule(body, target)) refusals.push(typeof each === 'string' ? { message: each } : each)
    } catch (thrown) {
      // A field of a type that no rule expects, or nesting deeper than the stack.
      refusals.push({ message: `The request body is malformed: ${describeError(thrown)}` })
    }
  }
  return refusals
}
