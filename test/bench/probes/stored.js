/** The CPU of ten runs on a session that already holds `turns` questions and answers of 1 KB. */
import assert from 'node:assert'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileSessions, readSession } from 'it-harness/sessions'
import { createAgent } from '../contenders/it-harness.js'
import { cpuOf, job, report } from '../measure.js'
import { RESULT, textOf, fullPlan, toPrompt } from '../task.js'

const RUNS = 10

const folder = mkdtempSync(join(tmpdir(), 'it-harness-bench-'))
process.on('exit', () => rmSync(folder, { recursive: true }))
const sessions = fileSessions(folder)
const assistant = await createAgent({ ...job, sessions, save() {} })

async function ask(earlier = []) {
  const { text } = await assistant.run([...earlier, toPrompt()], { session: 'long' })
  assert.equal(text, textOf(fullPlan()))
}

const turn = [
  { role: 'user', content: 'Is it saved?' },
  { role: 'assistant', content: RESULT },
]
await ask(Array.from({ length: job.turns }, () => turn).flat())
const cpuMs = await cpuOf(async () => {
  for (let run = 0; run < RUNS; run++) await ask()
})
assert.equal((await readSession(sessions, 'long')).messages.length, 2 * (job.turns + RUNS + 1))
report({ cpuMs })
