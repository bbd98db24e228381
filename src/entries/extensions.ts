export type { Extension, Parts } from '../parts/extension.ts'
export { hookLayers } from '../extensions/hook-layers.ts'
export type { Hook, HookContext, HookRun, Hooks, ModelReply, ReplyChange, ToolAnswer } from '../parts/hooks.ts'
export { loadExtensions, type ExtensionFactory, type ExtensionSource } from '../extensions/load.ts'
