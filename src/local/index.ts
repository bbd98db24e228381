export { textToolCalls } from './text-tool-calls.ts'
export { thinkTags, type ThinkTagsOptions } from './think-tags.ts'
