import { wrap } from '../core/compose.ts'
import type { Layer } from '../core/types.ts'
import type { Extension } from '../parts/extension.ts'
import type { ToolCall } from '../frames/messages.ts'
import { diagnoseEmpty } from '../layers/diagnostic.ts'
import type { ToolLayer } from '../parts/tool.ts'
import type { Listener, ObserveOptions } from './events.ts'
import { safeListener } from './safe-listener.ts'
import { diagnostics, modelEvents } from './model-events.ts'
import { withToolEvents } from './tool-events.ts'

/** An extension for an agent, and its parts for use without one. */
export interface Observer extends Extension {
  modelLayer: Layer
  toolLayer: ToolLayer
  /** Reports a tool that you run yourself. It gives what `execute` gives, or throws what it throws. */
  runTool<Output>(call: ToolCall, execute: () => Output): Promise<Awaited<Output>>
}

/**
 * Tells `listener` of each attempt at a model call and of each tool call. The run never waits for it.
 *
 * @example
 * const watched = agent({ model, extensions: [observe((event) => console.log(event.type))] })
 */
export function observe(listener: Listener, options: ObserveOptions = {}): Observer {
  const report = safeListener(listener, 'observe: the listener')
  const attempts = modelEvents(report, options)
  const diagnosed = diagnostics(report, options)
  const modelLayer: Layer = (inner) => wrap(inner, diagnosed, diagnoseEmpty, attempts)
  const toolLayer: ToolLayer = (next) => (call, context) =>
    withToolEvents(report, options, call, context.request.params, async () => next(call, context))

  async function runTool<Output>(call: ToolCall, execute: () => Output): Promise<Awaited<Output>> {
    let output!: Awaited<Output>
    await withToolEvents(report, options, call, {}, async () => ({ output: (output = await execute()) }))
    return output
  }

  return {
    name: 'observe',
    layers: [diagnosed],
    modelLayers: [diagnoseEmpty],
    attemptLayers: [attempts],
    toolLayers: [toolLayer],
    modelLayer,
    toolLayer,
    runTool,
  }
}
