/** The figures of docs/durable.md: `npm run test:postgres -- --measure`. */
import { availableParallelism, loadavg } from 'node:os'
import { setTimeout as delay } from 'node:timers/promises'
import { connectClient } from 'it-harness/durable'
import { now, readActs } from './agents.ts'
import { createDatabase, scratchFile, sql } from './server.ts'
import { cleanUp, later, spawnWorker, until } from './support.ts'

async function setUp(env = {}) {
  const databaseUrl = await createDatabase()
  const client = later(await connectClient({ databaseUrl }), (each) => each.close())
  return { databaseUrl, client, spawn: () => spawnWorker({ DATABASE_URL: databaseUrl, ...env }) }
}

function spread(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b)
  const at = (share: number) => Math.round(sorted[Math.ceil(share * sorted.length) - 1]!)
  return `median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst ${at(1)} ms (${values.length} samples)`
}

/** From the signal until another worker starts the interrupted tool again, in a run with a session. */
async function takeover(signal: NodeJS.Signals, times: number) {
  const log = scratchFile()
  const { client, spawn } = await setUp({ LOG: log })
  const starts = () => readActs(log).filter(({ what }) => what === 'call_4')
  let owner = await spawn()
  const samples: number[] = []
  for (let count = 0; count < times; count++) {
    const before = starts().length
    const run = await client.start('clerk', 'go', { session: `s${count}`, metadata: { stall: ['call_4'] } })
    await until(() => starts().length > before)
    const heir = await spawn()
    await delay((count * 37) % 200) // Anywhere between two of the heir's looks.
    const struckAt = now()
    owner.signal(signal)
    await until(() => starts().length > before + 1)
    samples.push(starts().at(-1)!.at - struckAt)
    await run.cancel()
    await run.result()
    await owner.end('SIGKILL')
    owner = heir
  }
  return spread(samples)
}

/** From the model's yield of a word, one each 10 ms, until a client in another process has it. */
async function latency(atOnce: number, rounds: number) {
  const { client, spawn } = await setUp()
  await spawn()
  const frames: number[] = []
  const firsts: number[] = []
  async function read() {
    const startedAt = now()
    let count = 0
    for await (const frame of (await client.start('clock', 'go')).frames()) {
      if (frame.type !== 'TEXT') continue
      if (count++ === 0) firsts.push(now() - startedAt)
      frames.push(now() - Number(frame.content.text))
    }
  }
  for (let round = 0; round < rounds; round++) await Promise.all(Array.from({ length: atOnce }, read))
  return `${spread(frames)}\n  from start() to the first frame: ${spread(firsts)}`
}

/** A backlog of runs with 3 model calls and 4 tool calls, from the first worker's start to the last run's end. */
async function throughput(workers: number, runs: number, paceMs: number) {
  const { databaseUrl, client, spawn } = await setUp({ PACE_MS: paceMs })
  await Promise.all(Array.from({ length: workers }, spawn))
  const unfinished = `SELECT FROM it_harness.runs WHERE state <> 'ended' LIMIT 1`
  async function finish(count: number) {
    await Promise.all(Array.from({ length: count }, () => client.start('clerk', 'charge')))
    while ((await sql(databaseUrl, unfinished)).length > 0) await delay(100)
  }
  await finish(50) // Warms up.
  const startedAt = now()
  await finish(runs)
  return `${(runs / ((now() - startedAt) / 1000)).toFixed(1)} runs/s`
}

/** The same runs, 10 at a time. A backend reports its counts when it exits, so each reading follows a clean-up. */
async function writes(paceMs: number, inSession: boolean) {
  const runs = 50
  const databaseUrl = await createDatabase()
  async function countsAfter(count: number) {
    const client = later(await connectClient({ databaseUrl }), (each) => each.close())
    const worker = await spawnWorker({ DATABASE_URL: databaseUrl, PACE_MS: paceMs, CONCURRENCY: 10 })
    const start = (index: number) =>
      client.start('clerk', 'charge', { session: inSession ? `${count} ${index}` : undefined })
    await Promise.all(Array.from({ length: count }, (_, index) => start(index).then((run) => run.result())))
    await worker.end('SIGTERM')
    await cleanUp()
    await delay(500)
    const [row] = await sql(
      databaseUrl,
      `SELECT txid_current() AS commits, sum(n_tup_ins + n_tup_upd + n_tup_del) AS rows,
         pg_current_wal_lsn() - '0/0' AS bytes FROM pg_stat_user_tables`,
    )
    return row
  }
  const [before, after] = [await countsAfter(1), await countsAfter(runs)]
  const each = (name: string, unit = 1) => Math.round((after[name] - before[name]) / runs / unit)
  return `${each('commits')} writing transactions, ${each('rows')} rows, ${each('bytes', 1024)} KiB of log`
}

const FIGURES: Record<string, () => Promise<string>> = {
  'takeover after SIGKILL': () => takeover('SIGKILL', 10),
  'takeover after SIGSTOP': () => takeover('SIGSTOP', 2),
  'added frame latency, 1 run': () => latency(1, 5),
  'added frame latency, 20 runs at once': () => latency(20, 2),
  'instant model, 1 worker': () => throughput(1, 600, 0),
  'instant model, 2 workers': () => throughput(2, 600, 0),
  'runs that take 5 s, 1 worker': () => throughput(1, 200, 40),
  'runs that take 5 s, 2 workers': () => throughput(2, 200, 40),
  'writes per run, instant model': () => writes(0, false),
  'writes per run, instant model, in a session': () => writes(0, true),
  'writes per run, 61 words at 10 ms': () => writes(10, false),
}

const [{ server_version: version }] = await sql(await createDatabase(), 'SHOW server_version')
console.log(`Node ${process.version}, PostgreSQL ${version}, ${availableParallelism()} cores`)
for (const [name, measure] of Object.entries(FIGURES)) {
  const load = loadavg()[0]!.toFixed(1)
  console.log(`${name}: ${await measure().finally(cleanUp)} [load before: ${load}]`)
}
