export { fromAiSdk, type AiSdkOptions, type AiSdkModel } from '../adapters/ai-sdk/index.ts'
export { fromGenerate, type Generated, type FromGenerateOptions } from '../adapters/generate.ts'
export type {
  Provider,
  Fields as BodyFields,
  MediaRule,
  MediaRules,
  ModelOptions,
  ModelSettings as AdapterSettings,
  Protocol,
  ReasoningSetting,
} from '../adapters/provider.ts'
export { registerProvider, resolveModel, type ResolveOptions, type ModelFactory } from './resolve.ts'
export type { OptionalSetting } from '../adapters/facts/optional.ts'
