import { Agent } from '@earendil-works/pi-agent-core'
import { createModels, createProvider } from '@earendil-works/pi-ai'
import { anthropicMessagesApi } from '@earendil-works/pi-ai/api/anthropic-messages.lazy'
import { openAICompletionsApi } from '@earendil-works/pi-ai/api/openai-completions.lazy'
import { API_KEY, MAX_TOKENS, MODELS, SYSTEM, TOOL } from '../task.js'

export function create({ protocol, url, save }) {
  const isAnthropic = protocol === 'anthropic'
  const model = {
    id: MODELS[protocol],
    name: MODELS[protocol],
    api: isAnthropic ? 'anthropic-messages' : 'openai-completions',
    provider: 'mock',
    baseUrl: isAnthropic ? url : `${url}/v1`,
    reasoning: false,
    input: ['text'],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 1_000_000,
    maxTokens: MAX_TOKENS,
  }
  const auth = { apiKey: { name: 'Mock', resolve: async () => ({ auth: { apiKey: API_KEY } }) } }
  const api = isAnthropic ? anthropicMessagesApi() : openAICompletionsApi()
  const models = createModels()
  models.setProvider(createProvider({ id: 'mock', auth, models: [model], api }))
  const streamFn = models.streamSimple.bind(models)

  const { name, description, schema } = TOOL
  const execute = async (_id, input) => ({ content: [{ type: 'text', text: save(input) }], details: {} })
  const tools = [{ name, label: name, description, parameters: schema, execute }]

  // An Agent holds one conversation, so each run has its own.
  return async (prompt, onText) => {
    const agent = new Agent({ initialState: { systemPrompt: SYSTEM, model, tools }, streamFn })
    agent.subscribe(({ type, assistantMessageEvent: event }) => {
      if (type === 'message_update' && event.type === 'text_delta') onText(event.delta)
    })
    await agent.prompt(prompt)
    if (agent.state.errorMessage) throw new Error(agent.state.errorMessage)
  }
}
