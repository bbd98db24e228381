import { fileTools, permissions, type PermissionRule } from 'it-harness/tools'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, scratch } from '../../tools/support/helpers.ts'

const test = suite('permissions: files that a call comes upon')

function setUp(...layers: PermissionRule[][]) {
  const root = scratch()
  for (const folder of ['app', 'config', 'vault']) mkdirSync(join(root, folder))
  for (const path of ['.env', 'app/.env', 'config/key', 'vault/a']) writeFileSync(join(root, path), 'KEY=hidden\n')
  writeFileSync(join(root, 'app/main.js'), 'use(KEY)\n')
  symlinkSync('.env', join(root, 'notes.txt'))
  symlinkSync('config', join(root, 'alias'))
  const toolLayers = layers.map((rules) => permissions({ rules, otherwise: 'allow' }))
  return caller({ tools: fileTools({ root }), toolLayers })
}

test('no search shows a file that may not be read, under any name, and none asks because of it', async () => {
  const { ok } = setUp(
    [{ effect: 'deny', path: '.env', access: 'read' }],
    [{ effect: 'deny', path: ['config/key', 'vault'] }],
  )
  const found = 'app/main.js:1: use(KEY)\n[5 left out by the permission rules.]'
  assert.is(await ok('grep', { pattern: 'KEY', include_ignored: true }), found)
  assert.is(await ok('search', { query: 'key' }), found)
  assert.not.match(await ok('grep', { pattern: 'KEY', path: 'alias' }), 'hidden')
  assert.not.match(await ok('list_files', { recursive: true }), /env|vault|notes/)
  assert.not.match(await ok('glob', { pattern: '**' }), /env|vault|notes/)
})

test('such a file cannot be renamed or probed by edits, and an earlier rule still goes first', async () => {
  const { ok, fails } = setUp([
    { effect: 'allow', path: 'app' },
    { effect: 'deny', path: '.env', access: 'read' },
  ])
  assert.match(await fails('move_file', { source: '.env', destination: 'plain' }), 'may not be read')
  assert.match(await fails('edit_file', { path: 'notes.txt', old_string: 'KEY=h', new_string: '' }), 'may not be read')
  assert.match(await ok('grep', { pattern: 'hidden', glob: '.env' }), /^app\/.env:1/)
})

test.run()
