/** The heap over 10,000 runs on one agent and one signal. Nine in ten call a tool and end, and the tenth is left. */
import assert from 'node:assert'
import { getEventListeners } from 'node:events'
import { createAgent } from '../contenders/it-harness.js'
import { job, report, settle } from '../measure.js'
import { RESULT, toPrompt } from '../task.js'

const { signal } = new AbortController()
const assistant = await createAgent({ ...job, save: () => RESULT })

async function finishRun() {
  assert.equal((await assistant.run(toPrompt({ rounds: 1 }), { signal })).reason, 'end')
}

async function leaveRun() {
  for await (const { type } of assistant.run(toPrompt({ paceMs: 20 }), { signal })) if (type === 'TEXT') break
}

async function heapAfter(runs) {
  for (let run = 0; run < runs; run++) await (run % 10 === 0 ? leaveRun() : finishRun())
  // Node's fetch lets go of a request in a finaliser, and of its timers a second later.
  for (let pass = 0; pass < 12; pass++) await settle()
  return process.memoryUsage().heapUsed / 2 ** 20
}

const heapsMb = [await heapAfter(2000), await heapAfter(4000), await heapAfter(4000)]
report({ heapsMb, listeners: getEventListeners(signal, 'abort').length })
