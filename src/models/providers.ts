export { fromAiSdk, type AiSdkOptions } from '../adapters/ai-sdk/index.ts'
export { fromGenerate, type Generated, type FromGenerateOptions } from '../adapters/generate.ts'
export type { Provider } from '../adapters/provider.ts'
export { registerProvider, resolveModel, type ResolveOptions } from './resolve.ts'
