import { tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { explainCache, logFrames, observe, statistics } from 'it-harness/observe'
import { tracing } from 'it-harness/otel'
import { assertLaws, checkLayer, checkStage, scripted } from 'it-harness/testing'
import pino from 'pino'
import { suite } from '../support/suite.ts'

const test = suite('observers: laws')

const ignore = () => {}
const observer = observe(ignore, { capture: true })
const spans = tracing({ capture: true })

test('observe', () => assertLaws(checkLayer(observer.modelLayer)))
test('statistics', () => assertLaws(checkLayer(statistics().layer)))
test('explainCache', () => assertLaws(checkLayer(explainCache(ignore))))
test('logFrames', () => assertLaws(checkStage(logFrames(pino({ level: 'silent' })))))
test('tracing', () => assertLaws(checkLayer(spans.modelLayer)))

test('all of them in an agent', () => {
  const model = scripted({ calls: [{ name: 'work' }] }, ['All ', 'done.'])
  const tools = [tool({ name: 'work', inputSchema: { type: 'object' }, execute: () => 'done' })]
  return assertLaws(checkStage(agent({ model, tools, extensions: [observer, spans, statistics()] })))
})

test.run()
