/**
 * What a turn of a compacted session costs at 1,000 turns and at 10,000, in CPU time of this process, and the longest
 * that a turn blocks the event loop.
 */
import assert from 'node:assert'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { answer, end, step, text, textOf } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { compaction, fileSessions, memorySessions } from 'it-harness/sessions'
import { job, report } from '../measure.js'
import { median } from '../processes.js'

const LENGTHS = [1000, 10_000]
const BATCHES = 15
const TURNS_IN_BATCH = 10

const words = (turn, count) => `Turn ${turn}: ${'a few plain words '.repeat(count)}`
const cpuMs = () => Object.values(process.cpuUsage()).reduce((sum, each) => sum + each) / 1000
const entry = (role, said) => ({
  type: 'message',
  message: { role, content: [{ type: 'text', text: said }] },
  id: crypto.randomUUID(),
  createdAt: Date.now(),
})

let sent
const model = answer(({ messages }) => ((sent = messages), [text(words('new', 40)), step('end'), end()]))
const summariser = answer(async function* () {
  await new Promise(setImmediate) // A real one is reached through a socket, which lets the event loop turn.
  yield* [text('A summary of all that came before.'), step('end'), end()]
})
const createAgent = (sessions) =>
  agent({ model, sessions, extensions: [compaction({ model: summariser, contextWindowSize: 32_000 })] })

async function turn(bot, session) {
  assert.ifError((await bot.run(words('new', 10), { session })).error)
  assert.ok(sent.length < 500, 'The session is not compacted')
}

/** The longest time between two turns of the event loop, less any in which the process had no core. */
async function longestBlock(work) {
  let [wall, cpu, longest] = [performance.now(), cpuMs(), 0]
  function look() {
    longest = Math.max(longest, Math.min(performance.now() - wall, cpuMs() - cpu))
    ;[wall, cpu] = [performance.now(), cpuMs()]
  }
  const timer = setInterval(look, 1)
  await work().finally(() => clearInterval(timer))
  look()
  return longest
}

/** `open` gives another connection to the same storage, of which nothing is cached. */
async function measure(open) {
  const store = open()
  const bot = createAgent(store)
  const sessions = LENGTHS.map((length) => `bench-${length}-${crypto.randomUUID()}`)
  let first
  for (const [at, session] of sessions.entries()) {
    const turns = Array.from({ length: LENGTHS[at] }, (_, n) => [
      entry('user', words(n, 10)),
      entry('assistant', words(n, 40)),
    ])
    await store.append(session, turns.flat())
    first = await longestBlock(() => turn(bot, session))
    for (let count = 0; count < 50; count++) await turn(bot, session)
  }

  const samples = sessions.map(() => [])
  for (let batch = 0; batch < BATCHES; batch++) {
    for (const [at, session] of sessions.entries()) {
      const before = cpuMs()
      for (let count = 0; count < TURNS_IN_BATCH; count++) await turn(bot, session)
      samples[at].push((cpuMs() - before) / TURNS_IN_BATCH)
    }
  }
  const long = sessions.at(-1)
  await open().append(long, [entry('user', 'From elsewhere'), entry('assistant', 'Noted')])
  const warm = await longestBlock(() => turn(bot, long))
  assert.ok(
    sent.some((message) => textOf(message) === 'From elsewhere'),
    "Another writer's change was missed",
  )
  const cold = await longestBlock(() => turn(createAgent(open()), long))

  const [shortMs, longMs] = samples.map(median)
  return { shortMs, longMs, warmMs: warm, coldMs: Math.max(cold, first) }
}

if (job.store === 'memory') {
  const memory = memorySessions()
  const { read } = memory
  const open = () => ({
    ...memory,
    read: Object.assign((id) => read(id), { since: (...given) => read.since(...given) }),
  })
  report(await measure(open))
} else {
  const folder = mkdtempSync(join(tmpdir(), 'it-harness-bench-'))
  process.on('exit', () => rmSync(folder, { recursive: true }))
  report(await measure(() => fileSessions(folder)))
}
