import { tool } from 'it-harness'
import { agent, extract } from 'it-harness/harnesses'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { suite } from '../support/suite.ts'
import { assertSaid, lookTool, targets } from './support.ts'

const test = suite('schemas on real servers')

const schema = z.object({ city: z.string().describe('Where the letter was posted') })

for (const { name, connect } of targets('llama', 'ollama', 'strict')) {
  test(`${name}: extract gives a value`, async () => {
    const { output, error } = await extract({ model: connect().model, schema }).run('Which city is it? #json')
    assert.equal(output, { city: 'Oslo' }, error?.message)
  })

  test(`${name}: extract lets its tools run first`, async () => {
    const { tools, places } = lookTool(() => 'There is a letter from Oslo. #submit')
    const { output, error } = await extract({ model: connect().model, name: 'answer', schema, tools }).run(
      'Which city is it? #look',
    )
    assert.equal({ output, places }, { output: { city: 'Oslo' }, places: ['attic'] }, error?.message)
  })

  test(`${name}: a tool with an awkward schema does not cost the others`, async () => {
    const tree = z.object({
      get children() {
        return z.array(tree)
      },
    })
    const awkward = Object.entries({
      tuple: z.object({ point: z.tuple([z.number(), z.number()]) }),
      pattern: z.object({ code: z.string().regex(/\d+/) }),
      union: z.union([z.object({ id: z.number() }), z.object({ title: z.string() })]),
      tree,
    }).map(([title, inputSchema]) => tool({ name: title, inputSchema, execute: () => 'Done.' }))
    const { tools, places } = lookTool()
    assertSaid(await agent({ model: connect().model, tools: [...tools, ...awkward] }).run('Go up. #look'), 'Good day.')
    assert.equal(places, ['attic'])
  })
}

test.run()
