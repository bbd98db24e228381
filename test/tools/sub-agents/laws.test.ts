import { agent } from 'it-harness/harnesses'
import { assertLaws, checkStage, scripted } from 'it-harness/testing'
import { subAgent } from 'it-harness'
import { fileTools, memoryFiles, resultBuffer } from 'it-harness/tools'
import { suite } from '../../support/suite.ts'

const test = suite('sub-agents: laws')

test('an agent with a sub-agent that reads a large file', () => {
  const reader = agent({
    model: scripted({ calls: [{ name: 'read_file', input: { path: 'f' } }] }, ['It is ', 'long.']),
    tools: fileTools({ storage: memoryFiles({ f: 'line\n'.repeat(500) }) }),
    extensions: [resultBuffer({ maxResultBytes: 1024 })],
  })
  const model = scripted({ calls: [{ name: 'reader', input: { task: 'Read f.' } }] }, 'Done.')
  return assertLaws(checkStage(agent({ model, tools: [subAgent({ name: 'reader', agent: reader })] })))
})

test.run()
