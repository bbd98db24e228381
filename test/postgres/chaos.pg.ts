import { setTimeout as delay } from 'node:timers/promises'
import * as assert from 'uvu/assert'
import { approve, awaitingApproval, collect, type Frame, type Message } from 'it-harness'
import { connectClient } from 'it-harness/durable'
import { postgresSessions } from 'it-harness/postgres'
import { memorySessions, readSession } from 'it-harness/sessions'
import { suite } from '../support/suite.ts'
import { createAgents, readActs } from './agents.ts'
import { createDatabase, scratchFile, sql, startServer, stopServer } from './server.ts'
import { cleanUp, later, openPool, spawnWorker, toArray, until } from './support.ts'

const test = suite('chaos')
test.afterEach(cleanUp)

const RUNS = 200

/** Half are in sessions, two to each. Some need an approval. */
const JOBS = Array.from({ length: RUNS }, (_, index) => ({
  id: `run ${index}`,
  input: index % 10 === 3 || index % 10 === 5 ? `refund ${index}` : `task ${index}`,
  session: index % 4 < 2 ? `session ${index >> 2}` : undefined,
}))

/** Beside them, runs whose tool is not safe to repeat. Their messages may differ, by design. */
const CHARGES = Array.from({ length: RUNS / 5 }, (_, index) => ({
  id: `charge ${index}`,
  input: 'charge',
  session: undefined,
}))

async function undisturbed() {
  const sessions = memorySessions()
  const { clerk } = createAgents({ sessions })
  const messages = new Map<string, Message[]>()
  for (const { id, input, session = id } of JOBS) {
    const first = await clerk.run(input, { session })
    const decisions = awaitingApproval(first.pending).map(approve)
    const rest = decisions.length > 0 ? (await clerk.run([], { session, decisions })).messages : []
    messages.set(id, [...first.messages, ...rest])
  }
  return { sessions, messages }
}

/** A client's commands fail while the database is away, and are safe to repeat. */
async function insist<T>(command: () => Promise<T>): Promise<T> {
  return command().catch((thrown: Error) =>
    thrown.message.startsWith('Cannot use') ? delay(200).then(() => insist(command)) : Promise.reject(thrown),
  )
}

test(
  `${RUNS} runs on 3 workers end the same through kills, a freeze and a restart of the database`,
  async () => {
    const [databaseUrl, log] = [await createDatabase(), scratchFile()]
    const spawn = () =>
      spawnWorker({ DATABASE_URL: databaseUrl, LOG: log, PACE_MS: 15, CONCURRENCY: 6, LEASE_MS: 3000 })
    const workers = await Promise.all([spawn(), spawn(), spawn()])
    const client = later(await connectClient({ databaseUrl }), (each) => each.close())
    const jobs = JOBS.flatMap((job, index) => (index % 5 === 0 ? [job, CHARGES[index / 5]!] : [job]))
    for (const { id, input, session } of jobs)
      await client.start('clerk', input, { id, session, metadata: { label: id } })

    const seen = new Map<string, Frame[]>()
    async function follow(id: string) {
      const run = client.attach(id)
      const frames = await toArray(run.frames())
      const decisions = awaitingApproval((await collect(frames)).pending).map(approve)
      if (decisions.length > 0) await insist(() => run.resume({ decisions }))
      seen.set(id, await toArray(run.frames({ from: frames.length }), frames))
    }

    const heldBy = async ({ id }: { id: string }) =>
      (
        await sql(
          databaseUrl,
          `SELECT FROM it_harness_dbos.workflow_status WHERE status = 'PENDING' AND executor_id = $1`,
          [id],
        )
      ).length

    async function kill(index: number) {
      await until(() => heldBy(workers[index]!))
      await workers[index]!.end('SIGKILL')
      workers[index] = await spawn()
    }

    async function freeze(index: number) {
      const worker = workers[index]!
      await until(() => heldBy(worker))
      worker.signal('SIGSTOP')
      await until(async () => (await heldBy(worker)) === 0)
      await delay(500) // Others are now in the middle of its runs.
      worker.signal('SIGCONT')
    }

    const restart = () => stopServer('immediate').then(startServer)

    async function disturb() {
      for (const blow of [() => kill(0), () => freeze(1), restart, () => kill(2), () => kill(0)]) {
        const before = seen.size
        await until(() => seen.size >= before + 8)
        await blow()
      }
    }
    await Promise.all([disturb(), ...jobs.map(({ id }) => follow(id))])

    const expected = await undisturbed()
    const sessions = postgresSessions(openPool(databaseUrl))
    for (const { id, session } of JOBS) {
      const { reason, messages, error } = await collect(seen.get(id)!)
      assert.equal(
        { id, reason, error, messages },
        { id, reason: 'end', error: undefined, messages: expected.messages.get(id) },
      )
      assert.equal((await client.attach(id).result()).messages, messages)
      if (session) assert.equal(await readSession(sessions, session), await readSession(expected.sessions, session))
    }

    const acts = readActs(log)
    const steps = await sql(
      databaseUrl,
      `SELECT workflow_uuid AS leg, function_name AS name, completed_at_epoch_ms::float8 AS at
       FROM it_harness_dbos.operation_outputs WHERE function_name LIKE 'tool %"' AND output NOT LIKE '%pending%'`,
    )
    assert.ok(steps.length >= RUNS * 4)
    for (const { leg, name, at } of steps) {
      const starts = acts.filter(({ run, what }) => leg.startsWith(`${run}/`) && name.endsWith(`"${what}"`))
      assert.ok(
        starts.length > 0 && starts.every((start) => start.at <= at + 5),
        `${name} of ${leg} ran after it had finished`,
      )
    }
    for (const { id } of CHARGES) {
      assert.is((await collect(seen.get(id)!)).reason, 'end')
      assert.ok(acts.filter(({ run, what }) => run === id && what === 'call_4').length <= 1, `${id} charged twice`)
    }

    const takenOver = jobs.filter(({ id }) => seen.get(id)!.some(({ type }) => type === 'RESET'))
    const repeated = acts.length - new Set(acts.map(({ run, what }) => `${run} ${what}`)).size
    console.log(`${takenOver.length} runs had a model call retracted, and ${repeated} interrupted steps ran again`)
    assert.ok(takenOver.length > 0 && repeated > 0, 'Nothing was disturbed')
  },
  { timeoutMs: 300_000 },
)

test.run()
