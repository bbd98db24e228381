/** The client metrics of OpenTelemetry's GenAI conventions. */
import { ValueType, type Attributes, type Meter } from '@opentelemetry/api'
import type { Usage } from '../../frames/usage.ts'

/** The bucket boundaries that the conventions advise. */
const boundaries = (first: number, factor: number): { explicitBucketBoundaries: number[] } => ({
  explicitBucketBoundaries: Array.from({ length: 14 }, (_, at) => first * factor ** at),
})

const TOKENS = {
  description: 'Number of input and output tokens used.',
  unit: '{token}',
  valueType: ValueType.INT,
  advice: boundaries(1, 4),
}
const DURATION = { description: 'GenAI operation duration.', unit: 's', advice: boundaries(0.01, 2) }

/** Records one attempt at a model call. Tokens that the provider did not report are not recorded as 0. */
export function recordCall(
  meter: Meter,
  { durationMs, usage }: { durationMs: number; usage: Usage },
  attributes: Attributes,
  errorType: string | undefined,
): void {
  const outcome = errorType === undefined ? attributes : { ...attributes, 'error.type': errorType }
  meter.createHistogram('gen_ai.client.operation.duration', DURATION).record(durationMs / 1000, outcome)
  if (usage.inputTokens === 0 && usage.outputTokens === 0) return
  const tokens = meter.createHistogram('gen_ai.client.token.usage', TOKENS)
  tokens.record(usage.inputTokens, { ...attributes, 'gen_ai.token.type': 'input' })
  tokens.record(usage.outputTokens, { ...attributes, 'gen_ai.token.type': 'output' })
}
