import { linkSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { traceTo } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { assertFreeForPage, assertFreeForTrace } from '../../../harnesses/cli/outputs.ts'
import { permissionLayers } from '../../../harnesses/cli/rules.ts'
import { setUpAgent } from '../../../harnesses/cli/setup.ts'
import { suite } from '../../support/suite.ts'
import { rejection, scratch } from '../../tools/support/helpers.ts'

const test = suite('the files that commands replace')

test('a page replaces a page, and no trace or other data under any name', async () => {
  const root = scratch({ 'old.html': 'old', page: '<!doctype html>', empty: '', 'damaged.jsonl': 'at":1}' })
  traceTo(join(root, 'a.jsonl')).close()
  symlinkSync('a.jsonl', join(root, 'soft.html'))
  linkSync(join(root, 'a.jsonl'), join(root, 'hard.html'))
  for (const name of ['old.html', 'page', 'empty', 'new']) await assertFreeForPage(join(root, name))
  for (const name of ['a.jsonl', 'soft.html', 'hard.html', 'damaged.jsonl']) {
    assert.match(await rejection(assertFreeForPage(join(root, name))), 'would replace')
  }
})

test('a trace replaces no file that the command reads, but may replace an earlier trace among them', async () => {
  const root = scratch({ 'mcp.json': '{}', 'project/src/a.ts': 'code', other: 'old' })
  traceTo(join(root, 'project/run.jsonl')).close()
  symlinkSync('project/src', join(root, 'link'))
  linkSync(join(root, 'mcp.json'), join(root, 'hard'))
  const check = (name: string) =>
    assertFreeForTrace(`${root}/${name}`, [`${root}/mcp.json`, `${root}/project`, undefined])
  for (const name of ['other', 'project/run.jsonl', 'project/new.jsonl']) await check(name)
  for (const name of ['project/../mcp.json', 'hard', 'link/a.ts'])
    assert.match(await rejection(check(name)), 'would replace')
})

test('a trace replaces no file under the shell’s root, and no AGENTS.md above it', async () => {
  const root = scratch({ '.git/HEAD': '', 'AGENTS.md': 'Be brief.', 'app/a.ts': 'code' })
  const model = { model: 'ollama/m', 'base-url': 'http://127.0.0.1:1' }
  for (const flags of [{ trace: join(root, 'AGENTS.md') }, { trace: join(root, 'app/a.ts'), shell: true }]) {
    const made = setUpAgent({ ...model, ...flags }, undefined, { cwd: join(root, 'app') })
    assert.match(await rejection(made), 'would replace')
  }
})

test('a file of rules that cannot be read as it was meant is refused', async () => {
  const root = scratch({
    twice: '{ "rules": [{ "effect": "deny", "path": ".env" }],\n"rules": [] }',
    latin1: Buffer.from('{ "rules": [{ "effect": "deny", "path": "privé" }] }', 'latin1'),
    huge: ' '.repeat(5 * 2 ** 20),
  })
  const problems = { twice: '"rules" stands a second time on line 2', latin1: 'utf-8', huge: 'over the limit' }
  for (const [name, problem] of Object.entries(problems)) {
    assert.match(await rejection(permissionLayers({ permissions: join(root, name) })), problem)
  }
})

test.run()
