/** The default agent, with its validation, recovery, retry, deadline and idle timeout. */
import { tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { API_KEY, MAX_STEPS, MODELS, SYSTEM, TOOL } from '../task.js'

const ADAPTERS = {
  anthropic: async () => (await import('it-harness/anthropic')).anthropic,
  chat: async () => (await import('it-harness/openai')).openaiChat,
  responses: async () => (await import('it-harness/openai')).openaiResponses,
  gemini: async () => (await import('it-harness/google')).gemini,
}

export async function createAgent({ protocol, url, save, joinPieces, fetch, sessions, extensions }) {
  const baseURL = protocol === 'chat' || protocol === 'responses' ? `${url}/v1` : url
  const model = (await ADAPTERS[protocol]())({ model: MODELS[protocol], apiKey: API_KEY, baseURL, joinPieces, fetch })
  const { name, description, schema } = TOOL
  const tools = [tool({ name, description, inputSchema: schema, execute: save })]
  return agent({ model, system: SYSTEM, tools, maxIterations: MAX_STEPS, sessions, extensions })
}

export async function create(options) {
  const assistant = await createAgent(options)
  return async (prompt, onText) => {
    const run = assistant.run(prompt, options.sessions && { session: crypto.randomUUID() })
    for await (const frame of run) if (frame.type === 'TEXT') onText(frame.content.text)
    const { error } = await run
    if (error) throw new Error(error.message)
  }
}
