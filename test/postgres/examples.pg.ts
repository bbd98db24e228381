import { execFile } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import * as assert from 'uvu/assert'
import { connectClient } from 'it-harness/durable'
import { suite } from '../support/suite.ts'
import { createDatabase } from './server.ts'

const test = suite('examples with a database')
const folder = new URL('../../docs/examples/postgres/', import.meta.url)

for (const name of readdirSync(folder)) {
  test(
    `${name} prints what its last comment says, and exits by itself`,
    async () => {
      const databaseUrl = await createDatabase()
      await (await connectClient({ databaseUrl })).close() // DBOS prints a line when it creates its tables.
      const file = fileURLToPath(new URL(name, folder))
      const env = { ...process.env, DATABASE_URL: databaseUrl }
      const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--import', 'tsx', file], { env })
      assert.is(stderr, '')
      assert.fixture(
        stdout,
        readFileSync(file, 'utf8')
          .split('// Output:\n')[1]!
          .replace(/^\/\/ /gm, ''),
      )
    },
    { timeoutMs: 120_000 },
  )
}

test.run()
