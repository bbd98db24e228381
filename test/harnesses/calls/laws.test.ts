import { tool } from 'it-harness'
import { extract } from 'it-harness/harnesses'
import { assertLaws, checkStage, scripted } from 'it-harness/testing'
import { z } from 'zod'
import { suite } from '../../support/suite.ts'

const test = suite('extract keeps the laws')

const schema = z.object({ name: z.string() })

test('asking again', () => {
  const model = scripted('No idea', ['{"name"', ':"Ada"}'])
  return assertLaws(checkStage(extract({ model, schema, mode: 'native' })))
})

test('with tools', () => {
  const tools = [tool({ name: 'look_up', inputSchema: {}, execute: () => 'Ada' })]
  const model = scripted(
    { calls: [{ name: 'look_up' }] },
    { calls: [{ name: 'final_answer', input: { name: 'Ada' } }] },
  )
  return assertLaws(checkStage(extract({ model, schema, tools })))
})

test.run()
