import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { loadExtensions } from 'it-harness/extensions'
import * as assert from 'uvu/assert'
import { rejection } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('a folder of extensions')

const root = mkdtempSync(join(tmpdir(), 'extensions-'))
test.after(() => rmSync(root, { recursive: true }))

function folderOf(files: Record<string, string>) {
  const folder = mkdtempSync(join(root, 'set-'))
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
  return folder
}

const manifest = (name: string) => JSON.stringify({ name, system: 'Be brief.' })

test('its modules and folders load in the order of their names, and other files are passed over', async () => {
  const folder = folderOf({
    'c/extension.json': manifest('third'),
    'b.mjs': 'export default ({ name }) => ({ name })',
    'a/extension.json': manifest('first'),
    'b.test.mjs': 'throw new Error()',
    '.hidden/extension.json': manifest('hidden'),
    'node_modules/x.mjs': 'throw new Error()',
    'README.md': '',
  })
  const loaded = await loadExtensions([folder, { name: 'last' }], { name: 'second' })
  assert.equal(
    loaded.map(({ name }) => name),
    ['first', 'second', 'third', 'last'],
  )
})

test('an empty one gives none, and a wrong or broken one is named', async () => {
  assert.equal(await loadExtensions([folderOf({ '.gitkeep': '' })]), [])
  assert.match((await rejection(loadExtensions([folderOf({ 'notes.txt': '' })]))).message, /holds no extension.json/)
  const broken = folderOf({ 'a/extension.json': manifest('a'), 'b/extension.json': '{' })
  assert.match((await rejection(loadExtensions([broken]))).message, `${join(broken, 'b')} did not load`)
})

test.run()
