import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import * as assert from 'uvu/assert'
import { built } from '../support/built.ts'
import { suite } from '../support/suite.ts'

const test = suite('the kit under a test runner')

const inDocs = (path: string) => fileURLToPath(new URL(`../../docs/${path}`, import.meta.url))

async function run(name: string) {
  const args = [built(`docs/examples/tests/${name}`)]
  return (await promisify(execFile)(process.execPath, args, { env: { ...process.env, NO_COLOR: '1' } })).stdout
}

test('node:test', async () => assert.match(await run('shout.node.ts'), /pass 2\n.* fail 0/))

test('uvu', async () => assert.match(await run('shout.uvu.ts'), /Passed: +2/))

test('the manual shows the test that runs', () => {
  assert.ok(
    readFileSync(inDocs('testing.md'), 'utf8').includes(readFileSync(inDocs('examples/tests/shout.node.ts'), 'utf8')),
  )
})

test.run()
