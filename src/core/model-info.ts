import type { Params } from '../frames/params.ts'

/** Which model a stage calls. `wrap` and `chain` carry it outward. */
export interface ModelInfo {
  provider: string
  model: string
  contextWindowSize?: number
  /** Whether the model takes the `outputSchema` setting. */
  structuredOutput?: boolean
  /** What the model uses for a request that does not say. */
  settings?: Pick<Params, 'maxTokens' | 'reasoning'>
}
