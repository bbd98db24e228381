export { anthropic, type AnthropicOptions } from '../adapters/anthropic/index.ts'
export * from '../adapters/anthropic/tools.ts'
