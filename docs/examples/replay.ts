import { tool, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { replayTrace, scripted, traceTo } from 'it-harness/testing'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const folder = mkdtempSync(join(tmpdir(), 'replay-'))
const file = join(folder, 'run.jsonl')
let refunds = 0
const tools = [tool({ name: 'refund', inputSchema: { type: 'object' }, execute: () => (refunds++, { amount: 38 }) })]

const shop = agent({
  model: scripted({ calls: [{ name: 'refund' }] }, 'I refunded 38 dollars.'),
  tools,
  extensions: [traceTo(file, { capture: true })],
})
console.log((await shop.run('Refund order 4417')).text)
await shop.close()

// The first model call and its tool come from the trace. The second is made again, with a better prompt.
const tape = replayTrace(file, { liveFrom: 2 })
const mended = agent({
  model: wrap(scripted('I refunded 38 euros.'), tape),
  system: 'Give amounts in euros.',
  tools,
  toolLayers: [tape.toolLayer],
})
console.log((await mended.run(tape.messages)).text)
console.log(`Refunds made: ${refunds}`)
rmSync(folder, { recursive: true })

// Output:
// I refunded 38 dollars.
// I refunded 38 euros.
// Refunds made: 1
