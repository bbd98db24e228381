/** One run, stopped at a chosen point, in worker processes. */
import { writeFileSync } from 'node:fs'
import * as assert from 'uvu/assert'
import { collect, isToolResult, type Frame } from 'it-harness'
import { connectClient } from 'it-harness/durable'
import { postgresSessions } from 'it-harness/postgres'
import { readSession } from 'it-harness/sessions'
import { suite } from '../support/suite.ts'
import { createAgents, readActs } from './agents.ts'
import { createDatabase, scratchFile, startServer, stopServer } from './server.ts'
import { cleanUp, failureOf, later, openPool, spawnWorker, toArray, until } from './support.ts'

const test = suite('takeover')
test.afterEach(cleanUp)

const SLOW = { timeoutMs: 120_000 }
const EVERY_ACT = ['call_1', 'call_2', 'call_3', 'call_4', 'model 1', 'model 2', 'model 3']

/** Starts a run in a session, and waits until it stalls at `stall` and its reader has caught up. */
async function stalledRun(stall: string, isShown: (frames: Frame[]) => boolean, env = {}) {
  const [databaseUrl, log] = [await createDatabase(), scratchFile()]
  const spawn = () => spawnWorker({ DATABASE_URL: databaseUrl, LOG: log, ...env })
  const first = await spawn()
  const client = later(await connectClient({ databaseUrl }), (each) => each.close())
  const run = await client.start('clerk', 'charge', { session: 's', metadata: { stall: [stall] } })
  const seen: Frame[] = []
  const reading = toArray(run.frames(), seen)
  reading.catch(() => {})
  const acts = () => readActs(log).map(({ what }) => what)
  await until(() => acts().includes(stall) && isShown(seen))

  async function finish() {
    writeFileSync(`${log}.go`, '')
    const result = await collect(await reading)
    assert.equal(seen, await toArray(run.frames()))
    assert.equal((await readSession(postgresSessions(openPool(databaseUrl)), 's')).messages.slice(1), result.messages)
    return { result, acts: acts().sort(), resets: seen.filter(({ type }) => type === 'RESET') }
  }
  return { first, spawn, client, run, acts, finish }
}

const undisturbed = () => createAgents({}).clerk.run('charge')
const results = (count: number) => (frames: Frame[]) => frames.filter(isToolResult).length === count
const midSentence = (frames: Frame[]) => results(3)(frames) && frames.at(-1)!.type === 'TEXT'

test(
  'an interrupted model call is retracted and made again',
  async () => {
    const { first, spawn, finish } = await stalledRun('model 2', midSentence)
    await Promise.all([first.end('SIGKILL'), spawn()])
    const { result, acts, resets } = await finish()
    assert.equal(result, await undisturbed())
    assert.equal(acts, [...EVERY_ACT, 'model 2'].sort())
    assert.equal(resets, [{ type: 'RESET', content: { reason: 'takeover' } }])
  },
  SLOW,
)

test(
  'of three parallel calls only the interrupted one repeats, with the same id',
  async () => {
    const { first, spawn, finish } = await stalledRun('call_1', results(2))
    await Promise.all([first.end('SIGKILL'), spawn()])
    const { result, acts, resets } = await finish()
    assert.equal(result, await undisturbed())
    assert.equal([acts, resets], [[...EVERY_ACT, 'call_1'].sort(), []])
  },
  SLOW,
)

test(
  'an interrupted tool that is not safe to repeat is reported, and the run goes on',
  async () => {
    const { first, spawn, finish } = await stalledRun('call_4', results(3))
    await Promise.all([first.end('SIGKILL'), spawn()])
    const { result, acts } = await finish()
    assert.equal([result.reason, acts], ['end', EVERY_ACT])
    assert.match(JSON.stringify(result.messages[3]), /interrupted.*may or may not have taken effect.*"isError":true/)
  },
  SLOW,
)

test(
  'steering survives a takeover and lands once',
  async () => {
    const { first, spawn, run, finish } = await stalledRun('model 1', (frames) => frames.length > 0)
    await run.steer('charge again')
    await Promise.all([first.end('SIGKILL'), spawn()])
    const { result } = await finish()
    const expected = createAgents({}).clerk.run('charge')
    expected.steer('charge again')
    assert.equal(result, await expected)
  },
  SLOW,
)

test(
  'a frozen worker loses its run, changes nothing when it wakes, and works on',
  async () => {
    const { first, spawn, client, acts, finish } = await stalledRun('model 2', midSentence, { LEASE_MS: 3000 })
    first.signal('SIGSTOP')
    const second = await spawn()
    await until(() => acts().filter((what) => what === 'model 2').length === 2)
    first.signal('SIGCONT')
    const finished = await finish()
    assert.equal(finished.result, await undisturbed())
    assert.equal(finished.acts, [...EVERY_ACT, 'model 2'].sort())
    await second.end('SIGTERM')
    assert.is((await (await client.start('clerk', 'go')).result()).reason, 'end')
  },
  SLOW,
)

test(
  'a crash of the database interrupts no step, and a client is told of it',
  async () => {
    const { spawn, client, finish } = await stalledRun('call_4', results(3))
    await spawn()
    await stopServer('immediate')
    const finishing = finish() // The tool ends while the database is away.
    const refusal = await failureOf(client.start('clerk', 'go')).finally(startServer)
    assert.match(refusal, /^Cannot use the PostgreSQL database at 127\.0\.0\.1/)
    const { result, acts } = await finishing
    assert.equal([result, acts], [await undisturbed(), EVERY_ACT])
  },
  SLOW,
)

test.run()
