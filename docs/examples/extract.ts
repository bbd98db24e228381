import { extract, partialObjects } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import { z } from 'zod'

// A weak model: it adds prose, writes a number as text, and gives one tag without its array.
const model = scripted(['Sure! {"name": "Ada', ' Lovelace", "born": "1815"', ', "tags": "maths"}'])
const schema = z.object({ name: z.string(), born: z.number(), tags: z.array(z.string()) })

const run = extract({ model, schema }).run('Who wrote the first program?')
for await (const partial of partialObjects(run)) console.log('so far:', partial.name)
console.log((await run).output)

// Output:
// so far: Ada
// so far: Ada Lovelace
// so far: Ada Lovelace
// { name: 'Ada Lovelace', born: 1815, tags: [ 'maths' ] }
