/** Where a model lives and which key goes there. Mistakes throw here, where the stage is built. */
import { assertPositive } from '../core/checks.ts'
import type { ModelFacts, ModelInfo } from '../core/model-info.ts'
import { defined } from '../platform/defined.ts'
import { environmentVariable } from '../platform/node.ts'
import { askerFor } from './facts/ask.ts'
import { createKnowledge, type Knowledge } from './facts/known.ts'
import { factsFromTable } from './facts/table.ts'
import type { ModelOptions, Provider } from './provider.ts'
import { providers } from './providers.ts'

export interface Endpoint extends Knowledge {
  provider: Provider
  baseURL: string
  apiKey?: string
  /** The provider whose secrets in the environment may go to this URL. */
  trustedAs?: string
}

/**
 * `assumedHome` is the provider to assume. A name gives way to the owner of the URL. A key from the environment goes to its provider's own URL, or to a URL
 * that was given together with the provider's name and is not another provider's.
 */
export function resolveEndpoint(options: ModelOptions & { client?: object }, assumedHome: string | Provider): Endpoint {
  const home = typeof assumedHome === 'string' ? assumedHome : assumedHome.name
  if (typeof options?.model !== 'string' || options.model === '') {
    throw new TypeError(`${home}: model must be the name of a model, as in { model: '...' }`)
  }
  for (const limit of ['maxEventSize', 'maxReplySize'] as const) {
    if (options[limit] !== undefined) assertPositive(options[limit], `${home}: ${limit}`)
  }
  const client = options.client as { baseURL?: string; apiKey?: string | null } | undefined
  const given = client?.baseURL ?? options.baseURL
  const named = typeof options.provider === 'string' ? providerNamed(options.provider) : options.provider
  const provider = named ?? (typeof assumedHome === 'string' ? (ownerOf(given) ?? providerNamed(home)) : assumedHome)
  const { name, facts, structuredOutput } = provider
  const assumed: ModelInfo = {
    provider: name,
    model: options.model,
    structuredOutput: true,
    ...factsFromTable(name, options.model),
    ...defined({ ...facts }),
    ...defined<ModelFacts>({ structuredOutput, contextWindowSize: provider.contextWindowSize?.(options.model) }),
  }
  if (client) {
    return { provider, ...createKnowledge(assumed, options), baseURL: given ?? '', apiKey: client.apiKey ?? undefined }
  }

  const configured = readEnv(provider.baseURLEnv) ?? provider.baseURL
  const baseURL = given ?? configured
  if (!baseURL || !originOf(baseURL)) {
    throw new TypeError(
      `${provider.name}: the base URL must start with http:// or https://${baseURL ? '' : ', and none is set'}`,
    )
  }
  const isOwn = [configured, provider.baseURL].some((url) => originOf(url) === originOf(baseURL))
  const isProxy = named !== undefined && ownerOf(baseURL) === undefined
  const trustedAs = isOwn || isProxy ? provider.name : undefined
  const variables = trustedAs ? (provider.apiKeyEnv ?? []) : []
  const apiKey = options.apiKey?.trim() || variables.map(readEnv).find(Boolean)
  if (!apiKey && variables.length > 0 && !provider.keyless) {
    throw new Error(`No API key for ${provider.name}: set ${variables[0]}, or pass apiKey`)
  }
  if (apiKey && /[^ -~]/.test(apiKey)) {
    throw new TypeError(`The API key for ${provider.name} has a line break or another character that no key has`)
  }
  // A model that OpenAI does not have, at a URL that is not OpenAI's, is on some compatible server.
  const isStandIn = name === 'openai' && !isOfficial({ provider, baseURL }) && !assumed.contextWindowSize
  const knowledge = createKnowledge(
    assumed,
    options,
    askerFor(isStandIn ? 'compatible' : name, baseURL, apiKey, options),
  )
  return { provider, ...knowledge, baseURL, apiKey, trustedAs }
}

function providerNamed(name: string): Provider {
  const provider = providers.get(name)
  if (provider) return provider
  throw new Error(`Unknown provider "${name}". The providers are ${[...providers.keys()].join(', ')}`)
}

/** Whether the endpoint is the provider's public service, and not a proxy or a stand-in. */
export function isOfficial({ provider, baseURL }: Pick<Endpoint, 'provider' | 'baseURL'>): boolean {
  return originOf(provider.baseURL) === originOf(baseURL)
}

function ownerOf(url: string | undefined): Provider | undefined {
  const origin = originOf(url)
  return origin ? [...providers.values()].find(({ baseURL }) => originOf(baseURL) === origin) : undefined
}

function originOf(url: string | undefined): string | undefined {
  return url && /^https?:\/\//i.test(url) && URL.canParse(url) ? new URL(url).origin : undefined
}

function readEnv(name: string | undefined): string | undefined {
  return (name && environmentVariable(name)?.trim()) || undefined
}
