/** The time from a `break` or a cancel until the provider sees its connection close. */
import { createAgent } from '../contenders/it-harness.js'
import { job, report } from '../measure.js'
import { median } from '../processes.js'
import { toPrompt } from '../task.js'

const TRIES = 10

const assistant = await createAgent({ ...job, save() {} })

async function closeMs(how) {
  const run = assistant.run(toPrompt({ deltas: 1000, paceMs: 20 }))
  let stoppedAt
  for await (const frame of run) {
    if (frame.type !== 'TEXT') continue
    stoppedAt ??= process.hrtime.bigint()
    if (how === 'break') break
    run.cancel()
  }
  const closedAt = BigInt(await (await fetch(`${job.url}/closed-at`)).text())
  return Number(closedAt - stoppedAt) / 1e6
}

const times = []
while (times.length < TRIES) times.push(await closeMs(job.how))
report({ medianMs: median(times), slowestMs: Math.max(...times) })
