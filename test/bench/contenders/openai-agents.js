/** Chat alone: this library reaches Anthropic through `ai`'s provider, which is measured by itself. */
import { Agent, OpenAIChatCompletionsModel, run, setTracingDisabled, tool } from '@openai/agents'
import { OpenAI } from 'openai'
import { z } from 'zod'
import { API_KEY, MAX_STEPS, MODELS, SYSTEM, TOOL } from '../task.js'

export function create({ url, save }) {
  setTracingDisabled(true)
  const { name, description } = TOOL
  const agent = new Agent({
    name: 'assistant',
    instructions: SYSTEM,
    model: new OpenAIChatCompletionsModel(new OpenAI({ apiKey: API_KEY, baseURL: `${url}/v1` }), MODELS.chat),
    tools: [tool({ name, description, parameters: z.object({ note: z.string() }), execute: save })],
  })
  return async (prompt, onText) => {
    const result = await run(agent, prompt, { stream: true, maxTurns: MAX_STEPS })
    for await (const piece of result.toTextStream()) onText(piece)
    await result.completed
  }
}
