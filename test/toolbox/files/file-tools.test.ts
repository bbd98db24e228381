import { chmodSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import { diskFiles, fileTools, memoryFiles } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, scratch } from '../../tools/support/helpers.ts'

const test = suite('file tools')

type Files = Record<string, string | Uint8Array>

const inMemory = (files: Files) => open(memoryFiles(files))

function open(storage: ReturnType<typeof memoryFiles>) {
  const content = async (path: string) => Buffer.from(await storage.read(path)).toString()
  return { ...caller({ tools: fileTools({ storage }) }), content }
}

for (const [kind, make] of Object.entries({
  disk: (files: Files) => open(diskFiles(scratch(files))),
  memory: inMemory,
})) {
  test(`${kind}: writes, reads, lists, moves and deletes`, async () => {
    const { ok, fails } = make({ 'a.txt': 'one\ntwo\nthree\n', empty: '' })
    await ok('write_file', { path: 'deep/er/b.txt', content: 'héllo' })
    assert.is(await ok('read_file', { path: './deep//er/b.txt' }), 'héllo')
    assert.is(await ok('read_file', { path: 'a.txt', start_line: 2, end_line: 2 }), 'two\n')
    assert.match(await ok('read_file', { path: 'empty' }), 'empty')
    assert.is(await ok('list_files'), 'a.txt\ndeep/\nempty')
    assert.is(await ok('list_files', { path: 'deep/', recursive: true }), 'deep/er/\ndeep/er/b.txt')
    assert.match(await fails('move_file', { source: 'a.txt', destination: 'empty' }), 'exists already')
    await ok('move_file', { source: 'a.txt', destination: 'new/a.txt' })
    assert.match(await fails('read_file', { path: 'a.txt' }), 'does not exist')
    assert.match(await fails('read_file', { path: 'new/a.txt', start_line: 4 }), 'there are 3 lines')
    assert.match(await fails('delete_file', { path: 'new' }), 'is a directory')
    assert.match(await fails('write_file', { path: '.', content: '' }), 'is a directory')
    await fails('write_file', { path: 'folder/', content: '' })
    await fails('write_file', { path: 'empty/below', content: '' })
    await ok('delete_file', { path: 'new/a.txt' })
    await fails('read_file', { path: 'new/a.txt' })
  })

  test(`${kind}: finds by text, expression and glob`, async () => {
    const { ok, fails } = make({
      'a.ts': '\uFEFFconst a = f(1)\r\nend\r\n',
      'src/Const.md': 'nothing',
      'src/b.ts': 'x\nCONST b',
      'src/c.bin': Buffer.from('const\0'),
      'node_modules/m/i.ts': 'const m',
    })
    assert.is(await ok('search', { query: 'const' }), 'a.ts:1: const a = f(1)\nsrc/Const.md\nsrc/b.ts:2: CONST b')
    assert.is(await ok('search', { query: 'f(' }), 'a.ts:1: const a = f(1)')
    assert.is(await ok('grep', { pattern: '^const.*\\)$' }), 'a.ts:1: const a = f(1)')
    assert.is(await ok('grep', { pattern: 'const b|nothing', ignore_case: true, glob: '*.ts' }), 'src/b.ts:2: CONST b')
    assert.is(await ok('grep', { pattern: 'm$', path: 'node_modules/m/i.ts' }), 'node_modules/m/i.ts:1: const m')
    assert.is(await ok('glob', { pattern: '**/*.{ts,md}' }), 'a.ts\nsrc/Const.md\nsrc/b.ts')
    assert.is(await ok('glob', { pattern: './*.ts', path: 'src' }), 'src/b.ts')
    assert.is(await ok('glob', { pattern: '*.py' }), 'No matches.')
    assert.match(await fails('grep', { pattern: '(' }), 'Invalid regular expression')
  })

  test(`${kind}: parallel edits of one file all land`, async () => {
    const words = Array.from({ length: 20 }, (_, index) => `<${index}>`)
    const { all, content } = make({ f: words.join('') })
    await all(...words.map((word) => ({ name: 'edit_file', input: { path: 'f', old_string: word, new_string: '.' } })))
    assert.is(await content('f'), '.'.repeat(20))
  })
}

test('edits from two sets of tools on one root do not lose each other', async () => {
  const root = scratch({ f: 'abcdef' })
  const edit = (letter: string) =>
    caller({ tools: fileTools({ root }) }).ok('edit_file', { path: 'f', old_string: letter, new_string: '.' })
  await Promise.all('abcdef'.split('').map(edit))
  assert.is(readFileSync(join(root, 'f'), 'utf8'), '......')
})

test('an edit keeps the BOM and each line end', async () => {
  const { ok, content } = inMemory({ crlf: '\uFEFFa\r\nb\r\nc', mixed: 'a\r\nb\nc\r\n' })
  await ok('edit_file', { path: 'crlf', old_string: 'a\nb', new_string: '$&\n$1' })
  await ok('edit_file', { path: 'crlf', old_string: 'c', new_string: 'c\nd' })
  assert.is(await content('crlf'), '\uFEFF$&\r\n$1\r\nc\r\nd')
  await ok('edit_file', { path: 'mixed', old_string: 'b', new_string: 'b\r\nB' })
  assert.is(await content('mixed'), 'a\r\nb\nB\nc\r\n')
})

test('an edit of a CRLF file is the edit of its LF form', async () => {
  const words = (minLength: number, maxLength: number) =>
    fc.string({ unit: fc.constantFrom('a', 'b', '\n'), minLength, maxLength })
  const crlf = (text: string) => text.replaceAll('\n', '\r\n')
  const property = fc.asyncProperty(words(0, 12), words(1, 5), words(0, 3), async (rest, old_string, new_string) => {
    const source = `${rest}${old_string}\n${rest}`
    const { ok, content } = inMemory({ f: crlf(source) })
    await ok('edit_file', { path: 'f', old_string, new_string, replace_all: true })
    assert.is(await content('f'), crlf(source.replaceAll(old_string, new_string)))
  })
  await fc.assert(property, { seed: 7, numRuns: 100 })
})

test('a missing or ambiguous match changes nothing, in one edit or among many', async () => {
  const { ok, fails, content } = inMemory({ f: 'x\naaa\nx\n' })
  assert.match(await fails('edit_file', { path: 'f', old_string: 'x', new_string: '' }), /ambiguous.*lines 1 and 3/)
  assert.match(await fails('edit_file', { path: 'f', old_string: 'aa', new_string: '' }), 'ambiguous')
  const first = { old_string: 'aaa', new_string: 'b' }
  assert.match(await fails('multi_edit', { path: 'f', edits: [first, first] }), /Edit 2 of 2.*not found/)
  assert.is(await content('f'), 'x\naaa\nx\n')
  await ok('multi_edit', { path: 'f', edits: [first, { old_string: 'b', new_string: 'c' }] })
  assert.is(await content('f'), 'x\nc\nx\n')
})

test('a binary file is named as one and never rewritten', async () => {
  const files = { zero: Buffer.from('a\0b'), latin: Buffer.from('aé', 'latin1') }
  const root = scratch(files)
  const { fails } = caller({ tools: fileTools({ root }) })
  for (const [path, bytes] of Object.entries(files)) {
    for (const name of ['read_file', 'write_file', 'edit_file', 'grep']) {
      assert.match(await fails(name, { path, content: '', old_string: 'a', new_string: '', pattern: 'a' }), 'binary')
    }
    assert.equal(readFileSync(join(root, path)), bytes)
  }
})

test('a write keeps the mode and leaves no other file', async () => {
  const root = scratch({ 'run.sh': 'old' })
  chmodSync(join(root, 'run.sh'), 0o755)
  await caller({ tools: fileTools({ root }) }).ok('write_file', { path: 'run.sh', content: 'new' })
  assert.equal([statSync(join(root, 'run.sh')).mode & 0o777, readdirSync(root)], [0o755, ['run.sh']])
})

test('the notices lead through all of a long file, long lines included', async () => {
  const whole = `${'short line\n'.repeat(9000)}${'é😀'.repeat(20_000)}\nlast`
  const { ok } = inMemory({ f: whole })
  let read = ''
  for (let range: object | undefined = {}; range;) {
    const page = await ok('read_file', { path: 'f', ...range })
    const notice = /(\n\[Truncated in|\[Truncated:).*start_line=(\d+)(?: and start_column=(\d+))?\.\]$/.exec(page)
    read += page.slice(0, notice?.index)
    range = notice ? { start_line: Number(notice[2]), start_column: Number(notice[3] ?? 1) } : undefined
  }
  assert.ok(read === whole)
})

test('long results say which offset gives the rest', async () => {
  const { ok } = inMemory({ f: 'hit\n'.repeat(600), wide: `${'.'.repeat(9000)}needle${'.'.repeat(9000)}needle` })
  assert.match(await ok('grep', { pattern: 'hit' }), /f:500: hit\n.*offset=500/)
  assert.match(await ok('grep', { pattern: 'hit', offset: 500 }), /^f:501: hit\n[^]*f:600: hit$/)
  assert.match(await ok('grep', { pattern: 'needle' }), /^wide:1:8901: .{100}needle.{0,400}\nwide:1:17907: /)
})

test('a pathological pattern is stopped while other calls go on', async () => {
  const tools = fileTools({ storage: memoryFiles({ ['a'.repeat(120)]: `${'a'.repeat(60)}!` }) })
  const { ok, fails } = caller({ tools })
  let isOver = false
  const slow = Promise.all([fails('grep', { pattern: '^(a+)+$' }), fails('glob', { pattern: `${'*a'.repeat(20)}b` })])
  void slow.finally(() => (isOver = true))
  await ok('list_files')
  assert.not(isOver)
  for (const output of await slow) assert.match(output, 'took too long')
})

test('a cancel ends a search', async () => {
  const storage = memoryFiles({ f: `${'a'.repeat(60)}!` })
  const read = (path: string) => (setImmediate(() => run.cancel()), storage.read(path))
  const model = scripted({ calls: [{ name: 'grep', input: { pattern: '^(a+)+$' } }] })
  const run = agent({ model, tools: fileTools({ storage: { ...storage, read } }) }).run('Go.')
  assert.is((await run).reason, 'aborted')
})

test('a glob takes brackets, parentheses and backslashes as people write them', async () => {
  const { ok } = inMemory({ 'app/(admin)/[id]/page.ts': 'é', 'app/admin/page.js': '1' })
  for (const pattern of ['app/(admin)/**', String.raw`**/\(admin\)/\[id\]/*`]) {
    assert.is(await ok('glob', { pattern }), 'app/(admin)/[id]/page.ts')
  }
  assert.is(await ok('glob', { pattern: String.raw`app\admin\page.(js|md)` }), 'app/admin/page.js')
  assert.is(await ok('glob', { pattern: String.raw`**/a\\\\` }), 'No matches.')
  assert.is(await ok('grep', { pattern: String.raw`^\p{L}$` }), 'app/(admin)/[id]/page.ts:1: é')
})

test('text that UTF-8 cannot hold is refused, and the file stays as it was', async () => {
  const { fails, content } = inMemory({ 'a.txt': 'a😀b' })
  assert.match(await fails('edit_file', { path: 'a.txt', old_string: '\ud83d', new_string: 'x' }), 'surrogate')
  assert.match(await fails('write_file', { path: 'a.txt', content: '\ud83d' }), 'surrogate')
  assert.is(await content('a.txt'), 'a😀b')
})

test.run()
