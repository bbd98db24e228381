import Anthropic from '@anthropic-ai/sdk'
import type { Stage } from '../../core/types.ts'
import { resolveEndpoint, type Endpoint } from '../endpoint.ts'
import { clientOptions, httpModel } from '../http.ts'
import type { ModelOptions } from '../provider.ts'
import { IMAGES, PDF } from '../providers.ts'
import { toBody, toStrict } from './request.ts'
import { readEvents } from './response.ts'

export interface AnthropicOptions extends ModelOptions {
  /** Your own SDK client, such as one for Bedrock or Vertex. It replaces `apiKey`, `baseURL`, `fetch` and `headers`. */
  client?: { messages: Pick<Anthropic['messages'], 'create'> }
}

const rules = {
  media: {
    image: { ...IMAGES, fileId: true, maxBytes: 10 * 1024 * 1024 },
    document: { ...PDF, url: true, fileId: true, maxBytes: 32 * 1024 * 1024 },
  },
  callIds: /^[\w-]{1,64}$/,
}

/**
 * A model behind Anthropic's Messages API. By default the key is `ANTHROPIC_API_KEY`.
 *
 * @example
 * const claude = anthropic({ model: 'claude-sonnet-5-6', settings: { maxTokens: 4000 } })
 */
export function anthropic(options: AnthropicOptions): Stage {
  return anthropicAt(resolveEndpoint(options, 'anthropic'), options)
}

export function anthropicAt(endpoint: Endpoint, options: AnthropicOptions): Stage {
  const client =
    options.client ??
    new Anthropic({
      ...clientOptions(endpoint, options, endpoint.trustedAs === 'anthropic' ? undefined : 'ANTHROPIC_CUSTOM_HEADERS'),
      openTelemetry: false,
    })
  return httpModel(endpoint, options, {
    protocol: 'anthropic',
    rules,
    toStrict,
    toBody,
    post: (body, how) =>
      client.messages.create(body as unknown as Anthropic.MessageCreateParamsStreaming, how).asResponse(),
    read: readEvents,
  })
}
