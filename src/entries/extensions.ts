export type { Extension, Parts } from '../parts/extension.ts'
export { hookLayers } from '../extensions/hook-layers.ts'
export type { HookContext, Hooks, ModelReply, ReplyChange } from '../parts/hooks.ts'
export { loadExtensions, type ExtensionFactory, type ExtensionSource } from '../extensions/load.ts'
