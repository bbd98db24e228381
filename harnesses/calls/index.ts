export type { CallOptions, AgentOption } from './call-once.ts'
export { extract, type ExtractOptions, type Extractor, type ExtractResult } from './extract.ts'
export {
  generateJsonMessage,
  generateMessage,
  generateObject,
  generateText,
  type GenerateObjectOptions,
  type GenerateOptions,
} from './generate.ts'
export { invoke, type InvokeOptions, type InvokeResult } from './invoke.ts'
export { partialObjects, type DeepPartial } from './partials.ts'
export type { StructuredOptions } from './structured.ts'
export type { Filter as ReplyFilter } from './filter.ts'
