import { execFile } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import * as assert from 'uvu/assert'
import { built } from '../support/built.ts'
import { suite } from '../support/suite.ts'

const test = suite('examples')
const folder = new URL('../../docs/examples/', import.meta.url)

for (const name of readdirSync(folder).filter((each) => each.endsWith('.ts'))) {
  test(`${name} prints what its last comment says`, async () => {
    const file = fileURLToPath(new URL(name, folder))
    const [, expected] = readFileSync(file, 'utf8').split(/^\/\/ Output:\n/m)
    assert.ok(expected, 'An example ends with an "// Output:" comment')
    const { stdout } = await promisify(execFile)(process.execPath, [built(`docs/examples/${name}`)])
    assert.fixture(stdout.trim(), expected.replace(/^\/\/ ?/gm, '').trim())
  })
}

test.run()
