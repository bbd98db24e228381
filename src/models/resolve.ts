import { isOfficial, resolveEndpoint, type Endpoint } from '../adapters/endpoint.ts'
import { toErrorContent } from '../adapters/errors.ts'
import { factsOver } from '../adapters/facts/known.ts'
import { asModel } from '../adapters/model.ts'
import type { ModelOptions, Protocol, Provider } from '../adapters/provider.ts'
import { providers } from '../adapters/providers.ts'
import { assertFunction } from '../core/checks.ts'
import { withInfo, wrap } from '../core/compose.ts'
import { answer, requestFrames } from '../core/request.ts'
import type { Stage } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { error } from '../frames/factories.ts'
import { textToolCalls, thinkTags } from '../local/index.ts'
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
  gemini: async () => (await import('../adapters/gemini/index.ts')).geminiAt,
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

/**
 * The model named `provider/model`. Its name and key are checked now, and its SDK is loaded at the first call.
 * A local model also gets `thinkTags()` and `textToolCalls()`.
 *
 * @example
 * const helper = agent({ model: resolveModel('anthropic/claude-sonnet-5-6') })
 */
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
    return tolerant(withInfo(made, made.info ?? { provider, model }))
  }

  const endpoint = resolveEndpoint({ ...options, model, provider }, provider)
  const { protocol: usual, proxyProtocol = usual } = endpoint.provider
  const stated = options.protocol ?? options.facts?.protocol
  const protocol = stated ?? (isOfficial(endpoint) ? usual : proxyProtocol)
  const speaking = (each: Protocol): Stage => loadedLate(each, endpoint, { ...options, model })
  const needed = stated ?? endpoint.info.protocol ?? protocol
  const stage = needed === protocol ? speaking(protocol) : preferForTools(speaking(needed), speaking(protocol))
  return tolerant(asModel(stage, factsOver(protocol, endpoint.info), options.settings))
}

function tolerant(stage: Stage): Stage {
  return stage.info?.local ? wrap(stage, textToolCalls(), thinkTags()) : stage
}

/** Sends a request that has tools in the protocol that the model needs for them, unless the gateway lacks that one. */
function preferForTools(preferred: Stage, usual: Stage): Stage {
  let isMissing = false
  return answer(async function* (request, run) {
    if (isMissing || !request.params.tools?.length) return yield* usual(requestFrames(request), run)
    let isRefused = false
    for await (const frame of preferred(requestFrames(request), run)) {
      isRefused =
        frame.type === 'ERROR' && !frame.content.refusal && [404, 405, 501].includes(frame.content.status ?? 0)
      if (!isRefused) yield frame
    }
    if (!isRefused) return
    isMissing = true
    yield* usual(requestFrames(request), run)
  })
}

function loadedLate(protocol: Protocol, endpoint: Endpoint, options: ModelOptions): Stage {
  assertProtocol(protocol)
  let loaded: Stage | undefined
  const loading = answer(async function* (request, run) {
    try {
      const adapter = await raceSignal(ADAPTERS[protocol](), run?.signal)
      loaded ??= adapter(endpoint, options)
    } catch (thrown) {
      if (run?.signal?.aborted) return yield aborted(run.signal)
      return yield error(toErrorContent(thrown, endpoint.info.provider, 'invalid_request'))
    }
    yield* loaded(requestFrames(request), run)
  })
  return (input, run) => (loaded ?? loading)(input, run)
}

function assertProtocol(protocol: unknown): void {
  if (typeof protocol === 'string' && Object.hasOwn(ADAPTERS, protocol)) return
  throw new TypeError(
    `The protocol must be one of ${Object.keys(ADAPTERS).join(', ')}, not ${JSON.stringify(protocol)}`,
  )
}
