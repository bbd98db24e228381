/** What the HTTP protocols share. */
import type { ModelFacts } from '../core/model-info.ts'
import type { Stage } from '../core/types.ts'
import { Verbatim } from '../frames/verbatim.ts'
import { environmentVariable } from '../platform/node.ts'
import { conversationIn, encodeBody } from './encode.ts'
import type { Endpoint } from './endpoint.ts'
import { failure, parseBody } from './errors.ts'
import { decodeEvents, MAX_ERROR_BODY, type EventHandler } from './events.ts'
import { factsOver } from './facts/known.ts'
import { mergeFields } from './fields.ts'
import { createModel } from './model.ts'
import type { Fields, ModelOptions, Protocol, Provider, WireRequest } from './provider.ts'
import type { Rules } from './repair.ts'
import type { Reply } from './reply.ts'
import { dialectOf, type ToolTaker } from './schemas/tools.ts'

type Fetch = NonNullable<ModelOptions['fetch']>

/** As the SDKs take them. With `body`, they send that text in place of the object. */
interface PostOptions {
  signal: AbortSignal
  maxRetries: 0
  body?: string
  headers?: Record<string, string>
}

const NO_ITEMS = { items: [], cacheMarks: 0 }
const AS_JSON = { 'content-type': 'application/json' }

export interface Wire<Event> {
  protocol: Protocol
  rules: Rules
  toStrict: ToolTaker['toStrict']
  toBody(request: WireRequest, model: ModelFacts & { model: string }, provider: Provider): Fields
  /** It throws for a status that is not a success. */
  post(body: Fields, options: PostOptions): Promise<Response>
  read(reply: Reply, provider: Provider): EventHandler<Event>
}

export function httpModel<Event>(
  { provider, info, current, apiKey }: Endpoint,
  options: ModelOptions & { client?: object; token?: unknown },
  wire: Wire<Event>,
): Stage {
  const secretHeaders = Object.entries(options.headers ?? {}).filter(([name]) => /auth|key|token|secret/i.test(name))
  return createModel<Uint8Array>(
    {
      info: factsOver(wire.protocol, info),
      current,
      taker: {
        wire: wire.protocol,
        dialect: dialectOf(info),
        toStrict: wire.toStrict,
        // A provider may have more in another protocol than in its usual one, as xAI has hosted tools in Responses.
        lacks: provider.lacks?.filter((name) => name !== 'native' || provider.protocol === wire.protocol || info.local),
        cacheMarks: provider.cacheMarks && wire.protocol === 'chat',
      },
      rules: rulesFor(provider, wire),
      authHint:
        apiKey || secretHeaders.length > 0 || options.client || options.token
          ? undefined
          : 'No key was sent to this URL: pass apiKey.',
      secrets: [apiKey ?? '', ...secretHeaders.map(([, value]) => value.replace(/^\w+ /, ''))],
      // What may read or edit the body needs all of it as objects.
      ...(!provider.editBody &&
        !options.client && {
          translate: (request, facts, isStart) =>
            conversationIn(
              wire.toBody(
                { ...request, earlier: isStart ? undefined : NO_ITEMS },
                { ...facts, model: info.model },
                provider,
              ),
            ),
        }),
      prepare({ earlier: kept, ...request }, facts) {
        if (request.params.outputSchema && !info.structuredOutput && wire.protocol !== 'anthropic') {
          throw failure('invalid_request', `${provider.name}/${info.model} has no native mode for outputSchema`)
        }
        const earlier = kept && { items: [new Verbatim(kept.json)], cacheMarks: kept.cacheMarks }
        const plain = wire.toBody({ ...request, earlier }, { ...facts, model: info.model }, provider)
        const body = mergeFields(
          provider.editBody?.(plain, info.model) ?? plain,
          request.params.providerOptions?.[provider.name],
        )
        // A caller's own client, such as one for Bedrock or Azure, may edit the body, so it needs the object.
        const written = options.client ? undefined : { body: encodeBody(body), headers: AS_JSON }
        return async (signal) =>
          (await wire.post(body, { signal, maxRetries: 0, ...written })).body ?? new Blob([]).stream()
      },
      decode: (reply) => decodeEvents(reply, wire.read(reply, provider), options.maxEventSize),
    },
    options,
  )
}

/** A provider's attachments are those of its usual protocol. In another, it takes what both can carry. */
function rulesFor({ protocol, media, callIds }: Provider, wire: Pick<Wire<never>, 'protocol' | 'rules'>): Rules {
  const shared = Object.entries(wire.rules.media).filter(([type]) => !media || type in media)
  return {
    media: (protocol === wire.protocol && media) || Object.fromEntries(shared),
    callIds: callIds ?? wire.rules.callIds,
  }
}

/**
 * The options that both SDKs take. Each also reads headers from `headersEnv`, which may hold a key:
 * name that variable to keep them from a server that they were not meant for.
 */
export function clientOptions(
  { baseURL, apiKey }: Endpoint,
  { fetch, headers }: ModelOptions,
  headersEnv: string | undefined,
): {
  baseURL: string
  apiKey: string
  fetch: Fetch
  dangerouslyAllowBrowser: boolean
  defaultHeaders: Record<string, string | null>
} {
  const lines = (headersEnv && environmentVariable(headersEnv)?.split('\n')) || []
  const unwanted = lines.filter((line) => line.includes(':')).map((line) => [line.split(':')[0]!.trim(), null] as const)
  const authorization = apiKey ? `Bearer ${apiKey}` : null
  return {
    baseURL,
    // Without one, an SDK looks for a key by itself.
    apiKey: apiKey ?? 'none',
    fetch: keepErrorBodies(fetch),
    // A page has no environment, so it holds only a key that its author passed.
    dangerouslyAllowBrowser: 'document' in globalThis,
    defaultHeaders: {
      ...Object.fromEntries(unwanted),
      ...((!apiKey || unwanted.length > 0) && { authorization }),
      ...headers,
    },
  }
}

/** The SDKs read an error's body with no limit, and OpenAI's discards all of it that is not under `error`. */
export function keepErrorBodies(send: Fetch | undefined): Fetch {
  return async (input, init) => {
    const response = await (send ?? fetch)(input, init)
    if (response.ok || !response.body) return response
    const chunks: Uint8Array[] = []
    let size = 0
    try {
      for await (const chunk of response.body as ReadableStream<Uint8Array>) {
        chunks.push(chunk)
        if ((size += chunk.length) >= MAX_ERROR_BODY) break
      }
    } catch {
      // The status says enough.
    }
    const error = parseBody(await new Blob(chunks).slice(0, MAX_ERROR_BODY).text())
    return Response.json({ error }, { status: response.status, headers: response.headers })
  }
}
