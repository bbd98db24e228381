export { openaiChat, openaiResponses, type OpenAIOptions } from '../adapters/openai/index.ts'
