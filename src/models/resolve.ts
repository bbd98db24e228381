import { isOfficial, resolveEndpoint, type Endpoint } from '../adapters/endpoint.ts'
import { toErrorContent } from '../adapters/errors.ts'
import { withSettings } from '../adapters/model.ts'
import type { ModelOptions, Protocol, Provider } from '../adapters/provider.ts'
import { providers } from '../adapters/providers.ts'
import { assertFunction } from '../core/checks.ts'
import { withInfo } from '../core/compose.ts'
import { answer, requestFrames } from '../core/request.ts'
import type { Stage } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { error } from '../frames/factories.ts'
import { raceSignal } from '../streams/signals.ts'

export interface ResolveOptions extends Omit<ModelOptions, 'model' | 'provider'> {
  /** Another protocol than the provider's usual one. */
  protocol?: Protocol
}

/** Makes the models of a provider that speaks a protocol of its own. */
export type ModelFactory = (options: ResolveOptions & { model: string }) => Stage

const ADAPTERS: Record<Protocol, () => Promise<(endpoint: Endpoint, options: ModelOptions) => Stage>> = {
  anthropic: async () => (await import('../adapters/anthropic/index.ts')).anthropicAt,
  chat: async () => (await import('../adapters/openai/index.ts')).chatAt,
  responses: async () => (await import('../adapters/openai/index.ts')).responsesAt,
}

const factories = new Map<string, ModelFactory>()

/** Adds a provider for `resolveModel`, or replaces one: as data, or as a function that makes its models. */
export function registerProvider(name: string, provider: Omit<Provider, 'name'> | ModelFactory): void {
  if (typeof name !== 'string' || !/^[^/\s]+$/.test(name)) {
    throw new TypeError(`registerProvider: a name has no slash or space, unlike ${JSON.stringify(name)}`)
  }
  if (typeof provider === 'function') {
    factories.set(name, provider)
    return
  }
  assertProtocol(provider?.protocol)
  factories.delete(name)
  providers.set(name, { ...provider, name })
}

/** The model named `provider/model`. Its name and key are checked now, and its SDK is loaded at the first call. */
export function resolveModel(name: string, options: ResolveOptions = {}): Stage {
  const [, provider, model] = /^([^/]+)\/(.+)$/.exec(name) ?? []
  if (!provider || !model) {
    throw new TypeError(
      `A model is named provider/model, as in anthropic/claude-sonnet-5-6, not ${JSON.stringify(name)}`,
    )
  }
  const factory = factories.get(provider)
  if (factory) {
    const made = factory({ ...options, model })
    assertFunction(made, `resolveModel: the model that ${provider} makes`)
    return withInfo(made, made.info ?? { provider, model })
  }

  const endpoint = resolveEndpoint({ ...options, model, provider }, provider)
  const { protocol: usual, proxyProtocol = usual } = endpoint.provider
  const protocol = options.protocol ?? (isOfficial(endpoint) ? usual : proxyProtocol)
  assertProtocol(protocol)

  let loaded: Stage | undefined
  const loading = answer(async function* (request, run) {
    try {
      const adapter = await raceSignal(ADAPTERS[protocol](), run?.signal)
      loaded ??= adapter(endpoint, { ...options, model })
    } catch (thrown) {
      if (run?.signal?.aborted) return yield aborted(run.signal)
      return yield error(toErrorContent(thrown, provider, 'invalid_request'))
    }
    yield* loaded(requestFrames(request), run)
  })
  return withInfo((input, run) => (loaded ?? loading)(input, run), withSettings(endpoint.info, options.settings))
}

function assertProtocol(protocol: unknown): void {
  if (typeof protocol === 'string' && Object.hasOwn(ADAPTERS, protocol)) return
  throw new TypeError(
    `The protocol must be one of ${Object.keys(ADAPTERS).join(', ')}, not ${JSON.stringify(protocol)}`,
  )
}
