import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { connectClient } from 'it-harness/durable'
import { suite } from '../support/suite.ts'
import { createDatabase, startServer, stopServer } from './server.ts'
import { cleanUp, later } from './support.ts'

const test = suite('it-harness worker')
test.afterEach(cleanUp)

function command(databaseUrl: string) {
  const [main, config] = ['../../harnesses/cli/main.ts', 'fixtures/workers.ts'].map((path) =>
    fileURLToPath(new URL(path, import.meta.url)),
  )
  const child = spawn(process.execPath, ['--import', 'tsx', main!, 'worker', config!], {
    env: { ...process.env, DATABASE_URL: databaseUrl },
  })
  later(child, () => child.kill('SIGKILL'))
  let stderr = ''
  child.stderr.on('data', (chunk) => (stderr += chunk))
  return { child, ended: once(child, 'close').then(([code]) => ({ code, stderr })) }
}

test(
  'it says when the database is away, and later finishes the run that was waiting',
  async () => {
    const databaseUrl = await createDatabase()
    const client = later(await connectClient({ databaseUrl }), (each) => each.close())
    const run = await client.start('clerk', 'go')

    await stopServer('fast')
    const { code, stderr } = await command(databaseUrl).ended.finally(startServer)
    assert.is.not(code, 0)
    assert.match(stderr, 'Cannot use the PostgreSQL database at 127.0.0.1')
    assert.not.match(stderr, new URL(databaseUrl).password)

    const { child, ended } = command(databaseUrl)
    assert.is((await run.result()).reason, 'end')
    child.kill('SIGTERM')
    assert.is((await ended).code, 0)
  },
  { timeoutMs: 120_000 },
)

test.run()
