import type { Parts } from '../parts/extension.ts'
import { modelHooks, toolHooks } from './call-hooks.ts'
import type { Hooks } from '../parts/hooks.ts'
import { listHooks } from './hooks.ts'
import { contextHooks, turnHooks } from './run-hooks.ts'

/** Hooks as the layers that they stand for. Those of one name run in the order given. */
export function hookLayers<Context = any>(
  ...sets: Hooks<Context>[]
): Required<Pick<Parts<Context>, 'layers' | 'loopLayers' | 'modelLayers' | 'toolLayers'>> {
  const hooks = listHooks(sets)
  const any = (...names: (keyof Hooks)[]): boolean => names.some((name) => hooks[name].length > 0)
  return {
    layers: sets.length > 0 ? [turnHooks(hooks)] : [],
    loopLayers: any('beforeContext', 'onError') ? [contextHooks(hooks)] : [],
    modelLayers: any('beforeLLM', 'afterLLM', 'beforeResponse') ? [modelHooks(hooks)] : [],
    toolLayers: any('beforeTool', 'afterTool') ? [toolHooks(hooks)] : [],
  }
}
