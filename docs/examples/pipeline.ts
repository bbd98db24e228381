import { chain, collect, loop, stage, text, tool, withTools, wrap, retry } from 'it-harness'
import { scripted } from 'it-harness/testing'
import { z } from 'zod'

const model = scripted({ calls: [{ name: 'add', input: { a: 2, b: 3 } }] }, 'The sum is five.')
const add = tool({ name: 'add', inputSchema: z.object({ a: z.number(), b: z.number() }), execute: ({ a, b }) => a + b })
const shout = stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })

const harness = loop(chain(wrap(model, withTools([add]), retry()), shout))
const result = await collect(harness([text('What is 2 + 3?')]))
console.log(result.text)

// Output:
// THE SUM IS FIVE.
