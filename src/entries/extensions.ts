export type { Extension, Parts, Taps } from '../parts/extension.ts'
export { hookLayers } from '../extensions/hook-layers.ts'
export type { Hook, HookContext, HookRun, Hooks, ModelReply, ReplyChange, ToolAnswer } from '../parts/hooks.ts'
export {
  loadExtensions,
  type ExtensionFactory,
  type ExtensionSource,
  type LoadedExtension,
} from '../extensions/load.ts'
export { listenForRewrites, type Rewrite } from '../extensions/rewrites.ts'
