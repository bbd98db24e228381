import { tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { suite } from '../support/suite.ts'

const test = suite('agent')

const add = tool({ name: 'add', inputSchema: z.object({ a: z.number(), b: z.number() }), execute: ({ a, b }) => a + b })

test('runs tools and goes on until the model is done', async () => {
  const model = scripted({ calls: [{ name: 'add', input: { a: 1, b: 2 } }] }, ['It is ', '3.'])
  const result = await agent({ model, system: 'Be brief.', tools: [add] }).run('1 + 2?')
  assert.equal([result.text, result.reason, result.iterations], ['It is 3.', 'end', 2])
  assert.equal(result.messages[1], {
    role: 'tool',
    content: [{ type: 'tool_result', id: 'call_1', name: 'add', output: '3' }],
  })
})

test.run()
