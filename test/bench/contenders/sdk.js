/** The hand-written loop on the SDK's raw event stream, which is cheaper than its `.stream()` helper. */
import { API_KEY, MODELS } from '../task.js'
import * as loops from './hand-written.js'

async function endpointOf(protocol, url) {
  if (protocol === 'anthropic') {
    const { Anthropic } = await import('@anthropic-ai/sdk')
    return new Anthropic({ apiKey: API_KEY, baseURL: url, openTelemetry: false }).messages
  }
  if (protocol === 'gemini') {
    const { GoogleGenAI } = await import('@google/genai')
    const { models } = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: url } })
    return {
      create: ({ contents, ...config }) => models.generateContentStream({ model: MODELS.gemini, contents, config }),
    }
  }
  const { OpenAI } = await import('openai')
  const client = new OpenAI({ apiKey: API_KEY, baseURL: `${url}/v1` })
  return protocol === 'chat' ? client.chat.completions : client.responses
}

export async function create({ protocol, url, save }) {
  const endpoint = await endpointOf(protocol, url)
  async function stream(body, onEvent) {
    for await (const event of await endpoint.create(body)) onEvent(event)
  }
  return loops[protocol](stream, save)
}
