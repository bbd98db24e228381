/** Tracing is off, because a sample's environment has none of the variables that turn it on. */
import { createAgent, tool } from 'langchain'
import { z } from 'zod'
import { API_KEY, MAX_STEPS, MAX_TOKENS, MODELS, SYSTEM, TOOL } from '../task.js'

async function modelOf(protocol, url) {
  const options = { model: MODELS[protocol], apiKey: API_KEY, maxTokens: MAX_TOKENS }
  if (protocol === 'anthropic') {
    const { ChatAnthropic } = await import('@langchain/anthropic')
    return new ChatAnthropic({ ...options, anthropicApiUrl: url, clientOptions: { openTelemetry: false } })
  }
  const { ChatOpenAICompletions } = await import('@langchain/openai')
  return new ChatOpenAICompletions({ ...options, configuration: { baseURL: `${url}/v1` } })
}

export async function create({ protocol, url, save }) {
  const { name, description } = TOOL
  const agent = createAgent({
    model: await modelOf(protocol, url),
    systemPrompt: SYSTEM,
    tools: [tool(save, { name, description, schema: z.object({ note: z.string() }) })],
  })
  return async (prompt, onText) => {
    const input = { messages: [{ role: 'user', content: prompt }] }
    for await (const [message] of await agent.stream(input, { streamMode: 'messages', recursionLimit: MAX_STEPS })) {
      if (message.type === 'ai') onText(message.text)
    }
  }
}
