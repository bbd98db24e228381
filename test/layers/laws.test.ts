import { deadline, escalate, fallback, hasImageInput, idleTimeout, limiter, reask } from 'it-harness'
import { responseCache, retry, route, wrap, type Layer } from 'it-harness'
import { assertLaws, checkLayer, checkStage, scripted } from 'it-harness/testing'
import { diagnoseEmpty } from '../../src/layers/diagnostic.ts'
import { suite } from '../support/suite.ts'

const test = suite('the layers keep the laws')

const LAYERS: Record<string, Layer> = {
  retry: retry({ baseDelayMs: 1, maxAttempts: 2 }),
  idleTimeout: idleTimeout(),
  deadline: deadline(60_000),
  fallback: fallback(scripted(() => 'Spare')),
  route: route(hasImageInput, scripted()),
  limiter: limiter({ concurrency: 100, requests: 100_000 }),
  escalate: escalate(),
  diagnoseEmpty,
  reask: reask(({ text }) => ({ output: text })),
  'responseCache, when it misses': responseCache({ store: { get: () => undefined, set() {} }, namespace: 'laws' }),
}

for (const [name, layer] of Object.entries(LAYERS)) test(name, () => assertLaws(checkLayer(layer)))

test('responseCache, when it hits', () =>
  assertLaws(checkLayer(responseCache(), { breaks: { 3: 'It remembers replies, and says when it uses one' } })))

test('escalate, when it asks again', () =>
  assertLaws(checkStage(wrap(scripted({ reasoning: ['H', 'm'], reason: 'max_tokens' }, ['Y', 'es']), escalate()))))

test.run()
