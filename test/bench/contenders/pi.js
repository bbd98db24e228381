import { Agent } from '@earendil-works/pi-agent-core'
import { createModels, createProvider } from '@earendil-works/pi-ai'
import { anthropicMessagesApi } from '@earendil-works/pi-ai/api/anthropic-messages.lazy'
import { googleGenerativeAIApi } from '@earendil-works/pi-ai/api/google-generative-ai.lazy'
import { openAICompletionsApi } from '@earendil-works/pi-ai/api/openai-completions.lazy'
import { openAIResponsesApi } from '@earendil-works/pi-ai/api/openai-responses.lazy'
import { API_KEY, MAX_TOKENS, MODELS, SYSTEM, TOOL } from '../task.js'

const APIS = {
  anthropic: ['anthropic-messages', anthropicMessagesApi, ''],
  chat: ['openai-completions', openAICompletionsApi, '/v1'],
  responses: ['openai-responses', openAIResponsesApi, '/v1'],
  gemini: ['google-generative-ai', googleGenerativeAIApi, '/v1beta'],
}

export function create({ protocol, url, save }) {
  const [apiName, createApi, path] = APIS[protocol]
  const model = {
    id: MODELS[protocol],
    name: MODELS[protocol],
    api: apiName,
    provider: 'mock',
    baseUrl: url + path,
    reasoning: false,
    input: ['text'],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 1_000_000,
    maxTokens: MAX_TOKENS,
  }
  const auth = { apiKey: { name: 'Mock', resolve: async () => ({ auth: { apiKey: API_KEY } }) } }
  const api = createApi()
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
