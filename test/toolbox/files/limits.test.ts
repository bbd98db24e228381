import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, symlinkSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { diskFiles, fileTools, memoryFiles } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, rejection, scratch } from '../../tools/support/helpers.ts'

const test = suite('file tools: limits')

/** A root, beside a folder whose name starts as the root's does. */
function withLinks() {
  const base = scratch({ 'root/in.txt': 'inside', 'root/sub/.env': 'SECRET', 'root-2/secret.txt': 'SECRET' })
  const [root, outside] = [join(base, 'root'), join(base, 'root-2')]
  const links = {
    'file.txt': '../root-2/secret.txt',
    parent: outside,
    'dangling.txt': '../root-2/new.txt',
    'dangling-parent': '../root-2/new',
    'loop.txt': 'loop.txt',
    'alias.txt': 'in.txt',
    'env.txt': 'sub/.env',
    'sub/up': '..',
  }
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(root, path))
  return { root, outside }
}

/** Every way to touch a path. */
function touching(path: string) {
  const edit = { old_string: 'SECRET', new_string: 'x' }
  const input = { path, content: 'x', query: 'S', pattern: '.', ...edit, edits: [edit] }
  const names = [
    'read_file',
    'write_file',
    'list_files',
    'delete_file',
    'search',
    'grep',
    'glob',
    'edit_file',
    'multi_edit',
  ]
  return [
    ...names.map((name) => ({ name, input })),
    { name: 'move_file', input: { source: path, destination: 'taken.txt' } },
    { name: 'move_file', input: { source: 'in.txt', destination: path } },
  ]
}

test('no tool reaches outside the root', async () => {
  const { root, outside } = withLinks()
  const { all } = caller({ tools: fileTools({ root }) })
  const climbing = ['..', '../root-2/secret.txt', 'sub/../../root-2/new.txt', '..\\root-2\\secret.txt', 'in.txt\0']
  const linked = [
    'file.txt',
    'parent',
    'parent/secret.txt',
    'parent/a/b',
    'dangling.txt',
    'dangling-parent/a',
    'loop.txt',
  ]
  for (const path of [...climbing, ...linked, 'sub/up/parent/secret.txt', outside, join(outside, 'secret.txt')]) {
    for (const { name, isError, output } of await all(...touching(path))) {
      assert.match(output as string, /outside the root|leaves the root|NUL/, `${name} ${path}`)
      assert.ok(isError)
    }
  }
  assert.equal([readdirSync(outside), readFileSync(join(outside, 'secret.txt'), 'utf8')], [['secret.txt'], 'SECRET'])
  assert.match(await rejection(diskFiles(root).read('../root-2/secret.txt')), 'outside the root')
})

test('a walk shows no link that leaves, and survives a cycle', async () => {
  const { ok, fails } = caller({ tools: fileTools({ root: withLinks().root, hidePrivate: true }) })
  assert.is(await ok('list_files', { recursive: true }), 'alias.txt\nin.txt\nsub/\nsub/up/')
  assert.is(await ok('grep', { pattern: 'SECRET' }), 'No matches.')
  assert.match(await fails('glob', { pattern: '../**' }), 'outside the root')
})

test('links and absolute paths that stay inside work', async () => {
  const { root } = withLinks()
  const { ok, fails } = caller({ tools: fileTools({ root }) })
  await ok('write_file', { path: 'alias.txt', content: 'changed' })
  await ok('write_file', { path: '..dots', content: '' })
  assert.match(await fails('move_file', { source: 'alias.txt', destination: 'sub/a.txt' }), 'is a link')
  await ok('delete_file', { path: 'alias.txt' })
  assert.not(existsSync(join(root, 'alias.txt')))
  assert.is(await ok('read_file', { path: join(root, 'sub/up/in.txt') }), 'changed')
})

test('private paths are refused, through a link too', async () => {
  const { all } = caller({ tools: fileTools({ root: withLinks().root, hidePrivate: true }) })
  for (const path of ['sub/.env', 'env.txt', '_drafts/new.txt', 'sub/.git/config']) {
    for (const { output } of await all(...touching(path))) assert.match(output as string, 'private')
  }
})

test('only allowed extensions are seen, in any letter case', async () => {
  const root = scratch({ 'in.txt': '', 'dir.d/A.MD': 'a', 'key.pem': 'SECRET' })
  symlinkSync('key.pem', join(root, 'key.md'))
  const { ok, all } = caller({ tools: fileTools({ root, allowedExtensions: ['md', '.TXT'] }) })
  assert.is(await ok('list_files', { recursive: true }), 'dir.d/\nin.txt\ndir.d/A.MD')
  assert.is(await ok('read_file', { path: 'dir.d/A.MD' }), 'a')
  for (const path of ['key.pem', 'key.md']) {
    for (const { output } of await all(...touching(path))) assert.match(output as string, 'allowed extensions')
  }
})

test('the size limit counts bytes, for writes and edits', async () => {
  const { ok, fails } = caller({ tools: fileTools({ storage: memoryFiles() }) })
  await ok('write_file', { path: 'f', content: 'a'.repeat(2 ** 20) })
  assert.match(await fails('write_file', { path: 'f', content: 'é'.repeat(2 ** 19 + 1) }), '1048576')
  const growing = { path: 'f', old_string: 'a', new_string: 'b'.repeat(10_000), replace_all: true }
  assert.match(await fails('edit_file', growing), '1048576')
})

test('a huge file and a pipe are refused, not read', async () => {
  const root = scratch({ huge: '' })
  truncateSync(join(root, 'huge'), 2 ** 30)
  execFileSync('mkfifo', [join(root, 'pipe')])
  const { ok, fails } = caller({ tools: fileTools({ root }) })
  assert.match(await fails('read_file', { path: 'huge' }), 'largest file')
  assert.match(await fails('read_file', { path: 'pipe' }), 'not a regular file')
  assert.match(await ok('grep', { pattern: 'a' }), /1 skipped.*huge/)
  assert.not.match(await fails('read_file', { path: 'huge/below' }), root)
})

test('options choose the tools, and a mistake in them throws', () => {
  const storage = memoryFiles()
  const names = (options: object) => fileTools({ storage, ...options }).map(({ name }) => name)
  assert.is(names({}).length, 10)
  assert.equal(names({ basic: true }), ['read_file', 'write_file', 'list_files', 'delete_file', 'search'])
  assert.equal(names({ readOnly: true }), ['read_file', 'list_files', 'search', 'grep', 'glob'])
  assert.throws(() => names({ readonly: true }), /no option readonly/)
  assert.throws(() => names({ root: '.' }), /either root or storage/)
  assert.throws(() => fileTools({ root: join(scratch(), 'missing') }), /must be a directory/)
})

test.run()
