export { gemini, type GeminiOptions } from '../adapters/gemini/index.ts'
