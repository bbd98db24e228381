export { anthropic, type AnthropicOptions } from '../adapters/anthropic/index.ts'
