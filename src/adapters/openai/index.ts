import OpenAI from 'openai'
import type { Stage } from '../../core/types.ts'
import { resolveEndpoint, type Endpoint } from '../endpoint.ts'
import { clientOptions, httpModel } from '../http.ts'
import type { ModelOptions } from '../provider.ts'
import { AUDIO, IMAGES, PDF } from '../providers.ts'
import { toChatBody } from './chat/request.ts'
import { readChunks } from './chat/response.ts'
import { toResponsesBody } from './responses/request.ts'
import { readEvents } from './responses/response.ts'
import { toStrict } from './shared.ts'

export interface OpenAIOptions extends ModelOptions {
  /** Your own SDK client, such as one for Azure. It replaces `apiKey`, `baseURL`, `fetch` and `headers`. */
  client?: OpenAI
}

/**
 * A model behind OpenAI's Chat Completions API, or behind any server that is compatible with it.
 * By default the key is `OPENAI_API_KEY`. For another server that needs a key, pass `apiKey`.
 *
 * @example
 * const local = openaiChat({ model: 'qwen3', baseURL: 'http://127.0.0.1:8080/v1' })
 */
export function openaiChat(options: OpenAIOptions): Stage {
  return chatAt(resolveEndpoint(options, 'openai'), options)
}

/**
 * A model behind OpenAI's Responses API. Nothing is stored there: reasoning travels encrypted, in the conversation.
 * By default the key is `OPENAI_API_KEY`.
 *
 * @example
 * const gpt = openaiResponses({ model: 'gpt-6-luna' }) // It reads OPENAI_API_KEY.
 */
export function openaiResponses(options: OpenAIOptions): Stage {
  return responsesAt(resolveEndpoint(options, 'openai'), options)
}

export function chatAt(endpoint: Endpoint, options: OpenAIOptions): Stage {
  const client = options.client ?? createClient(endpoint, options)
  return httpModel(endpoint, options, {
    protocol: 'chat',
    rules: { media: { image: IMAGES, document: { ...PDF, fileId: true }, audio: AUDIO }, callIds: /^[\w-]{1,40}$/ },
    toStrict,
    toBody: toChatBody,
    post: (body, how) =>
      client.chat.completions.create(body as unknown as OpenAI.ChatCompletionCreateParamsStreaming, how).asResponse(),
    read: readChunks,
  })
}

export function responsesAt(endpoint: Endpoint, options: OpenAIOptions): Stage {
  const client = options.client ?? createClient(endpoint, options)
  return httpModel(endpoint, options, {
    protocol: 'responses',
    rules: {
      media: { image: { ...IMAGES, fileId: true }, document: { ...PDF, url: true, fileId: true } },
      callIds: /^[\w-]{1,64}$/,
    },
    toStrict,
    toBody: toResponsesBody,
    post: (body, how) => client.responses.create(body, how).asResponse(),
    read: readEvents,
  })
}

function createClient(endpoint: Endpoint, options: ModelOptions): OpenAI {
  if (endpoint.trustedAs === 'openai') return new OpenAI(clientOptions(endpoint, options, undefined))
  const nothingOfOpenAI = { organization: null, project: null, adminAPIKey: null }
  return new OpenAI({ ...clientOptions(endpoint, options, 'OPENAI_CUSTOM_HEADERS'), ...nothingOfOpenAI })
}
