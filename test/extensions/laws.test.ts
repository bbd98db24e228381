import { tool, wrap, type Layer } from 'it-harness'
import { hookLayers, type Hooks } from 'it-harness/extensions'
import { agent } from 'it-harness/harnesses'
import { assertLaws, checkLayer, checkStage, scripted } from 'it-harness/testing'
import { suite } from '../support/suite.ts'

const test = suite('hooks obey the laws')

const watch = () => {}
const tools = [tool({ name: 'lookup', inputSchema: {}, execute: () => 'Found.' })]
const model = scripted({ reasoning: 'Hm.', text: 'Wait.', calls: [{ name: 'lookup' }] }, ['It is ', 'found.'])

const sets: Record<string, Hooks> = {
  observe: {
    beforeTurn: watch,
    beforeContext: watch,
    beforeLLM: watch,
    afterLLM: watch,
    beforeTool: watch,
    afterTool: watch,
    afterTurn: watch,
    onError: watch,
  },
  'retract a reply': { afterLLM: ({ text }) => `(${text})` },
  'hold a reply': { beforeResponse: (text) => `> ${text}`, afterTool: ({ output }) => ({ output: [output] }) },
}

function asLayer(hooks: Hooks): Layer {
  const { layers, loopLayers, modelLayers } = hookLayers(hooks)
  return (inner) => wrap(inner, ...layers, ...loopLayers, ...modelLayers)
}

for (const [name, hooks] of Object.entries(sets)) {
  test(`layers that ${name}`, () => assertLaws(checkLayer(asLayer(hooks))))
  test(`an agent whose hooks ${name}`, () => assertLaws(checkStage(agent({ model, tools, hooks }))))
}

test('an agent whose hooks supply a reply, or recover', async () => {
  const failing = scripted({ text: 'Hal', error: 'Down' })
  await assertLaws(checkStage(agent({ model: failing, hooks: { beforeLLM: () => 'Cached.' } })))
  await assertLaws(checkStage(agent({ model: failing, hooks: { onError: () => 'Sorry.' } })))
})

test.run()
