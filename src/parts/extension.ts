import type { Layer, Stage } from '../core/types.ts'
import type { Params } from '../frames/params.ts'
import type { Hooks } from './hooks.ts'
import type { Tool, ToolLayer } from './tool.ts'

/** What an agent is made of, by where it goes. In each list of layers the first is outermost. */
export interface Parts {
  tools?: readonly Tool[]
  system?: Params['system']
  hooks?: Hooks
  /** Around the whole run, outside its history: they see the new input alone, before it is stored. */
  layers?: readonly Layer[]
  /** Around the loop, inside its history: they see the whole conversation, and what they give is stored. */
  loopLayers?: readonly Layer[]
  /** Around each model call, outside its retries. */
  modelLayers?: readonly Layer[]
  /** Around each attempt of a model call. */
  attemptLayers?: readonly Layer[]
  /** Around each tool call. */
  toolLayers?: readonly ToolLayer[]
  /** After the model and the tools, inside the loop: what they give is shown, stored and sent back. */
  stages?: readonly Stage[]
}

/** A named bundle of parts that an agent can add and remove. */
export interface Extension extends Parts {
  name: string
  /** Higher goes first, and ties keep their order. 0 by default. */
  priority?: number
  close?(): void | Promise<void>
}
