import { keyPatterns, loop, tool, withTools, wrap } from 'it-harness'
import { autoSteer, budget, guardInput, guardOutput, mask, redaction } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { assertLaws, checkLayer, checkStage, scripted } from 'it-harness/testing'
import { suite } from '../support/suite.ts'

const test = suite('guards: laws')

const usage = { inputTokens: 5, outputTokens: 5 }
const tools = [tool({ name: 'work', inputSchema: { type: 'object' }, execute: () => 'done' })]
const model = () => scripted({ calls: [{ name: 'work' }], usage }, { text: ['All ', 'done.'], usage })
const shout = (words) => ({ rewrite: words.toUpperCase() })
const stop = () => ({ stop: 'No.' })

test('mask', () =>
  assertLaws(checkLayer(mask(), { inputs: ['I am ann@example.com'], replies: [{ text: ['Hi [EMA', 'IL_1] ['] }] })))

test('guardInput', async () => {
  for (const guard of [shout, stop]) await assertLaws(checkLayer(guardInput(guard)))
})

test('guardOutput', async () => {
  await assertLaws(checkStage(guardOutput(shout)))
  await assertLaws(checkStage(agent({ model: model(), tools, stages: [guardOutput(stop)] })))
})

test('autoSteer', async () => {
  await assertLaws(checkLayer(autoSteer(() => 'Hurry.')))
  await assertLaws(
    checkStage(
      wrap(
        loop(wrap(model(), withTools(tools))),
        autoSteer(() => 'Hurry.'),
      ),
    ),
  )
})

test('budget', async () => {
  const limit = budget({ tokens: 10 })
  await assertLaws(checkLayer((inner) => wrap(inner, ...limit.layers, ...limit.attemptLayers)))
  await assertLaws(checkStage(agent({ model: model(), tools, extensions: [limit] })))
})

test('redaction', () => assertLaws(checkStage(agent({ model: model(), tools, extensions: [redaction(keyPatterns)] }))))

test.run()
