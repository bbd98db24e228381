/** The CPU of one run of `rounds` tool rounds with compaction. Each result is 50 KB, with a new address in it. */
import assert from 'node:assert'
import { keyPatterns, tool } from 'it-harness'
import { mask, redaction } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { fromGenerate } from 'it-harness/models'
import { compaction } from 'it-harness/sessions'
import { cpuOf, job, report } from '../measure.js'

async function work(rounds) {
  let calls = 0
  const execute = () => `Ask user${++calls}@example.com. `.padEnd(50_000, `Line ${calls} is well.\n`)
  const assistant = agent({
    model: fromGenerate(() => (calls < rounds ? { toolCalls: [{ name: 'read' }] } : 'Done.')),
    tools: [tool({ name: 'read', inputSchema: { type: 'object' }, execute })],
    maxIterations: rounds + 1,
    modelLayers: job.guard === 'mask' ? [mask()] : [],
    extensions: [
      compaction({ contextWindowSize: 100_000, model: fromGenerate(() => 'It read.') }),
      ...(job.guard === 'redaction' ? [redaction(keyPatterns)] : []),
    ],
  })
  assert.equal((await assistant.run('Read on.')).text, 'Done.')
}

await work(30)
report({ cpuMs: await cpuOf(() => work(job.rounds)) })
