/** The default agent, with its validation, retry, deadline and idle timeout. */
import { tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { API_KEY, MAX_STEPS, MODELS, SYSTEM, TOOL } from '../task.js'

export async function createAgent({ protocol, url, save, joinPieces, sessions }) {
  const options = { model: MODELS[protocol], apiKey: API_KEY, joinPieces }
  const model =
    protocol === 'anthropic'
      ? (await import('it-harness/anthropic')).anthropic({ ...options, baseURL: url })
      : (await import('it-harness/openai')).openaiChat({ ...options, baseURL: `${url}/v1` })
  const { name, description, schema } = TOOL
  const tools = [tool({ name, description, inputSchema: schema, execute: save })]
  return agent({ model, system: SYSTEM, tools, maxIterations: MAX_STEPS, sessions })
}

export async function create(options) {
  const assistant = await createAgent(options)
  return async (prompt, onText) => {
    const run = assistant.run(prompt)
    for await (const frame of run) if (frame.type === 'TEXT') onText(frame.content.text)
    const { error } = await run
    if (error) throw new Error(error.message)
  }
}
