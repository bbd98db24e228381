/** Tool rounds with nothing between them: the code is compiled, and `fetch` answers from this process at once. */
import assert from 'node:assert'
import { cpuOf, job, report } from '../measure.js'
import * as ENCODERS from '../mock/wire.js'
import { fullPlan, noteOf, RESULT } from '../task.js'

const [ROUNDS, RUNS] = [200, 10]
const json = JSON.stringify({ note: noteOf(fullPlan({})) })
let replies = 0
let calls = 0

globalThis.fetch = async () => {
  const isCall = ++replies % (ROUNDS + 1) !== 0
  const whole = isCall ? json : 'Done.'
  const { opening, eventOf, closing } = ENCODERS[job.protocol](String(replies), isCall, whole)
  const headers = { 'content-type': 'text/event-stream' }
  return new Response([...opening, eventOf(whole), ...closing].join(''), { headers })
}

const { create } = await import(`../contenders/${job.contender}.js`)
const run = await create({ ...job, save: () => (calls++, RESULT) })

async function runAll() {
  for (let at = 0; at < RUNS; at++) await run('Go', () => {})
}

await runAll()
const cpuMs = (await cpuOf(runAll)) / RUNS
assert.equal(calls, 2 * RUNS * ROUNDS, 'The tool did not run once for each call')
report({ cpuMs })
