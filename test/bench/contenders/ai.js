import { isStepCount, streamText, tool } from 'ai'
import { z } from 'zod'
import { API_KEY, MAX_STEPS, MAX_TOKENS, MODELS, SYSTEM, TOOL } from '../task.js'

export async function create({ protocol, url, save }) {
  const connection = { apiKey: API_KEY, baseURL: `${url}/v1` }
  const model =
    protocol === 'anthropic'
      ? (await import('@ai-sdk/anthropic')).createAnthropic(connection)(MODELS.anthropic)
      : (await import('@ai-sdk/openai')).createOpenAI(connection).chat(MODELS.chat)
  const inputSchema = z.object({ note: z.string() })
  const settings = {
    model,
    instructions: SYSTEM,
    tools: { [TOOL.name]: tool({ description: TOOL.description, inputSchema, execute: save }) },
    stopWhen: isStepCount(MAX_STEPS),
    maxOutputTokens: MAX_TOKENS,
    telemetry: { isEnabled: false },
  }
  return async (prompt, onText) => {
    for await (const piece of streamText({ ...settings, prompt }).textStream) onText(piece)
  }
}
