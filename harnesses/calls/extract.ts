import type { Prompt, RunHandle } from 'it-harness'
import { agent, type Agent, type AgentOptions, type AgentResult, type RunOptions } from '../agent.ts'
import { assertFreeName } from './ask-for-json.ts'
import { markPartials } from './partials.ts'
import { structured, type StructuredOptions } from './structured.ts'

export interface ExtractOptions<Value> extends AgentOptions, StructuredOptions<Value> {}

export interface ExtractResult<Value> extends AgentResult {
  /** The validated answer. A run that gave none says why in `reason`. */
  output?: Value
}

export type Extractor<Value> = { run(input: Prompt, options?: RunOptions): RunHandle<ExtractResult<Value>> } & Agent

/**
 * An agent whose final answer is a value of a schema. With `tools`, it uses them first.
 *
 * @example
 * const people = extract({ model, schema: z.object({ name: z.string(), born: z.number() }) })
 * const { output } = await people.run('Who wrote the first program?')
 */
export function extract<Value = unknown>(options: ExtractOptions<Value>): Extractor<Value> {
  const { layer, name, field } = structured(options)
  const extractor = agent({
    ...options,
    layers: [markPartials(field), ...(options.layers ?? [])],
    modelLayers: [layer, ...(options.modelLayers ?? [])],
  })
  assertFreeName(name, extractor.listTools())
  return extractor as Extractor<Value>
}
