export { hookLayers, type Extension, type Parts } from '../extensions/extension.ts'
export type { HookContext, Hooks, ModelReply, ReplyChange } from '../extensions/hooks.ts'
export { loadExtensions, type ExtensionFactory, type ExtensionSource } from '../extensions/load.ts'
