import * as assert from 'uvu/assert'
import { connectClient, startWorker } from 'it-harness/durable'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import { suite } from '../support/suite.ts'

const test = suite('durable options')

const agents = { main: agent({ model: scripted('hi') }) }
const failureOf = (work: Promise<unknown>) =>
  work.then(
    () => 'It did not fail',
    (thrown: Error) => thrown.message,
  )

// No case has a URL, so none can connect to anything.
for (const [options, expected] of [
  [{}, 'A worker needs agents'],
  [{ agents: { main: scripted('hi') } }, 'main must be made with agent()'],
  [{ agents, concurrency: 0 }, 'concurrency must be a whole number from 1'],
  [{ agents, leaseMs: 10 }, 'leaseMs must be a whole number from 1000'],
  [{ agents, drainMs: Infinity }, 'drainMs must be a whole number'],
  [{ agents }, 'databaseUrl must be a URL'],
] as const) {
  test(`a worker says: ${expected}`, async () => assert.match(await failureOf(startWorker(options as never)), expected))
}

test('what is not a PostgreSQL URL is refused without being shown', async () => {
  for (const databaseUrl of ['', 'password=secret', 'mysql:secret', 'postgres:secret']) {
    const message = await failureOf(connectClient({ databaseUrl }))
    assert.match(message, 'databaseUrl must be a URL')
    assert.not.match(message, 'secret')
  }
})

test.run()
