import type { Layer, Stage } from '../core/types.ts'
import type { Params } from '../frames/params.ts'
import type { Hooks } from './hooks.ts'
import type { Tool, ToolLayer } from './tool.ts'

/** What an agent is made of, by where it goes. In each list of layers the first is outermost. */
export interface Parts<Context = any> {
  tools?: readonly Tool<unknown, Context>[]
  system?: Params['system']
  hooks?: Hooks<Context>
  /** Around the whole run, outside its history: they see the new input alone, before it is stored. */
  layers?: readonly Layer<Context>[]
  /** Around the loop, inside its history: they see the whole conversation, and what they give is stored. */
  loopLayers?: readonly Layer<Context>[]
  /** Around each model call, outside its retries. */
  modelLayers?: readonly Layer<Context>[]
  /** Around each attempt of a model call. */
  attemptLayers?: readonly Layer<Context>[]
  /** Around each tool call. */
  toolLayers?: readonly ToolLayer<Context>[]
  /** After the model and the tools, inside the loop: what they give is shown, stored and sent back. */
  stages?: readonly Stage<Context>[]
  taps?: Taps<Context>
}

/** Layers for an observer, at the edges that the other parts cannot reach. They should change nothing. */
export interface Taps<Context = any> {
  /** Outside all else, the hooks included. It sees how the run really ends, and input that no guard has checked. */
  run?: Layer<Context>
  /** Inside all the attempt layers. It sees each request as the model gets it, and a reply that no guard has checked. */
  attempt?: Layer<Context>
  /** Inside all the tool layers and the approval. It sees each call as the tool gets it. */
  tool?: ToolLayer<Context>
}

/** A named bundle of parts that an agent can add and remove. Each run reads its `tools` and `system` afresh. */
export interface Extension<Context = any> extends Parts<Context> {
  name: string
  /** Higher goes first, and ties keep their order. 0 by default. */
  priority?: number
  close?(): void | Promise<void>
}
