export { openaiChat, openaiResponses, type OpenAIOptions } from '../adapters/openai/index.ts'
export * from '../adapters/openai/tools.ts'
