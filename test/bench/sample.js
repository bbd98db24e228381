/** One sample: one contender does one workload, and its output is checked. */
import assert from 'node:assert'
import { cpuOf, job, report } from './measure.js'
import { fullPlan, noteOf, RESULT, textOf, toPrompt } from './task.js'

const { contender, protocol, url, runs = 1 } = job
let notes = []

function save({ note }) {
  notes.push(note)
  return RESULT
}

// As under Next.js or a tracer. A client that looks for Node's own fetch does not find it.
const { fetch: nodesFetch } = globalThis
globalThis.fetch = (input, init) => nodesFetch(input, init)

const { create } = await import(`./contenders/${contender}.js`)
const run = await create({ protocol, url, save })

async function textFrom(plan) {
  let text = ''
  await run(toPrompt(plan), (piece) => (text += piece))
  return text
}

// Some libraries, and Node's fetch, load their code at the first request. No contender is charged for that.
await textFrom({ rounds: 1 })
notes = []

const plan = fullPlan(job.plan)
let texts
const cpuMs = await cpuOf(async () => (texts = await Promise.all(Array.from({ length: runs }, () => textFrom(plan)))))
const rssMb = process.resourceUsage().maxRSS / 1024

for (const text of texts) assert(text === textOf(plan), 'The text is not what the provider sent')
for (const note of notes) assert(note === noteOf(plan), 'An argument is not what the provider sent')
assert.equal(notes.length, plan.rounds * runs, 'The tool did not run once for each call')
report({ cpuMs, rssMb })
