/** The hand-written loop on the SDK's raw event stream, which is cheaper than its `.stream()` helper. */
import { API_KEY } from '../task.js'
import * as loops from './hand-written.js'

async function endpointOf(protocol, url) {
  if (protocol === 'anthropic') {
    const { Anthropic } = await import('@anthropic-ai/sdk')
    return new Anthropic({ apiKey: API_KEY, baseURL: url, openTelemetry: false }).messages
  }
  const { OpenAI } = await import('openai')
  return new OpenAI({ apiKey: API_KEY, baseURL: `${url}/v1` }).chat.completions
}

export async function create({ protocol, url, save }) {
  const endpoint = await endpointOf(protocol, url)
  async function stream(body, onEvent) {
    for await (const event of await endpoint.create(body)) onEvent(event)
  }
  return loops[protocol](stream, save)
}
