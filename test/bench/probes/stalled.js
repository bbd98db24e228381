/** How much memory grows while a reader stalls in a reply of a million deltas. */
import { setTimeout as sleep } from 'node:timers/promises'
import { createAgent } from '../contenders/it-harness.js'
import { job, report, settle } from '../measure.js'
import { toPrompt } from '../task.js'

async function memory() {
  await settle()
  await settle() // Buffers are freed after the collection that finds them dead.
  return process.memoryUsage()
}

const assistant = await createAgent({ ...job, save() {} })
await assistant.run(toPrompt({ deltas: 1000 }))
const before = await memory()
const frames = assistant.run(toPrompt({ deltas: 1_000_000 }))[Symbol.asyncIterator]()
while ((await frames.next()).value.type !== 'TEXT');
await sleep(1000)
const after = await memory()
await frames.return()
report({
  heapKb: (after.heapUsed - before.heapUsed) / 1024,
  buffersKb: (after.arrayBuffers - before.arrayBuffers) / 1024,
})
