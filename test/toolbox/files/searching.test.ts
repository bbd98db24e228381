import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { diskFiles, fileTools, memoryFiles } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { withMatcher } from '../../../src/toolbox/files/matcher.ts'
import { suite } from '../../support/suite.ts'
import { caller, scratch } from '../../tools/support/helpers.ts'

const test = suite('file tools: walks and searches')

const hits = (...paths: string[]) => Object.fromEntries(paths.map((path) => [path, 'hit']))
const PROJECT = {
  '.gitignore': '\uFEFF*.log\r\n!keep.log\r\n# comment\r\n\r\nbuild*/\r\n/top\r\n',
  'app/.gitignore': '!debug.log\n!build*/\n/local\n',
  'build/.gitignore': '!*',
  ...hits('a.log', 'A.LOG', 'keep.log', 'top', 'local', 'build/out', 'build/out.log', 'lib/build'),
  ...hits('app/top', 'app/local', 'app/debug.log', 'app/other.log', 'app/build[1]/out', 'app/build[1]/out.log'),
}

for (const [kind, make] of Object.entries({
  disk: (files: Record<string, string>) => diskFiles(scratch(files)),
  memory: memoryFiles,
})) {
  test(`${kind}: walks follow nested .gitignore files, hidden or not`, async () => {
    const { ok } = caller({ tools: fileTools({ storage: make(PROJECT), hidePrivate: true }) })
    const seen = ['A.LOG', 'keep.log', 'local', 'app/debug.log', 'app/top', 'app/build[1]/out', 'lib/build']
    assert.is(await ok('glob', { pattern: '**' }), seen.join('\n'))
    assert.is(await ok('grep', { pattern: 'hit' }), seen.map((path) => `${path}:1: hit`).join('\n'))
    assert.is(await ok('list_files', { path: 'app' }), 'app/build[1]/\napp/debug.log\napp/top')
    assert.match(await ok('search', { query: 'other' }), /^No matches.*include_ignored/s)
  })

  test(`${kind}: a repository's own excludes hold, under its .gitignore`, async () => {
    const rules = { '.git/info/exclude': '*.tmp', '.gitignore': '!kept.tmp', 'linked/.git': 'gitdir: elsewhere' }
    const { ok } = caller({
      tools: fileTools({ storage: make({ ...rules, ...hits('a.tmp', 'kept.tmp', 'linked/b.tmp') }) }),
    })
    assert.is(await ok('glob', { pattern: '**/*.tmp' }), 'kept.tmp')
    assert.is(await ok('glob', { pattern: '*.tmp', path: 'linked', include_ignored: true }), 'linked/b.tmp')
  })

  test(`${kind}: the pages of a search over many files hold each match once`, async () => {
    const paths = Array.from({ length: 600 }, (_, index) => `d${1000 + (index >> 6)}/f${1000 + index}`)
    const { ok } = caller({ tools: fileTools({ storage: make(hits(...paths)) }) })
    const pages = [await ok('grep', { pattern: 'hit' }), await ok('grep', { pattern: 'hit', offset: 500 })]
    assert.equal(pages.join('\n').match(/^d\d+\/f\d+/gm), paths)
  })
}

test('what is ignored can be asked for: by name, by an argument or by an option', async () => {
  const storage = memoryFiles({ '.gitignore': 'dist\n*.map', ...hits('dist/lib/a.js', 'dist/lib/a.map') })
  const { ok } = caller({ tools: fileTools({ storage }) })
  const both = 'dist/lib/a.js\ndist/lib/a.map'
  for (const path of ['dist', 'dist/lib']) assert.is(await ok('glob', { pattern: '**', path }), 'dist/lib/a.js')
  assert.is(await ok('grep', { pattern: 'hit', path: 'dist/lib/a.map' }), 'dist/lib/a.map:1: hit')
  assert.is(await ok('glob', { pattern: 'dist/**', include_ignored: true }), both)
  assert.is(await caller({ tools: fileTools({ storage, gitignore: false }) }).ok('glob', { pattern: 'dist/**' }), both)
})

test('a rule that would take for ever is passed over, and the others hold', async () => {
  const deep = `${'a/'.repeat(60)}f`
  const rules = `${'**/a/'.repeat(20)}b\n${'*a'.repeat(20)}b\nother`
  const storage = memoryFiles({ '.gitignore': rules, ...hits(deep, 'other', 'a'.repeat(200)) })
  assert.is(await caller({ tools: fileTools({ storage }) }).ok('glob', { pattern: '**/{f,other}' }), deep)
})

test('a pattern that starts with .* searches a minified file too', async () => {
  const bundle = `${'var a=b;'.repeat(50_000)}needle`
  const { ok } = caller({ tools: fileTools({ root: scratch({ 'a.js': bundle, 'z.js': 'var needle' }) }) })
  assert.match(await ok('grep', { pattern: '.*needle' }), /^a\.js:1:.*needle.*\nz\.js:1: var needle$/)
})

test('on disk a search reads large files and links, and goes through a replaced read', async () => {
  const root = scratch({ large: `${'line\n'.repeat(60_000)}hit`, latin: Buffer.from('hit é', 'latin1'), small: 'hit' })
  symlinkSync('small', join(root, 'link'))
  const grep = (storage = diskFiles(root)) => caller({ tools: fileTools({ storage }) }).ok('grep', { pattern: 'hit' })
  assert.is(await grep(), 'large:60001: hit\nlink:1: hit\nsmall:1: hit')
  assert.is(await grep({ ...diskFiles(root), read: async () => Buffer.from('sealed') }), 'No matches.')
})

test('a text has the matches that its lines have', async () => {
  const piece = fc.constantFrom(...'a b ^ $ \\s \\s* \\b . [^a] (?!\\s) (?<!\\s) (?<=a) (?=$) \\S \\r |'.split(' '))
  const line = fc.string({ unit: fc.constantFrom('a', 'b', ' '), maxLength: 3 })
  const example = fc.tuple(
    fc.array(piece, { minLength: 1, maxLength: 3 }),
    fc.array(line),
    fc.constantFrom('\n', '\r\n'),
  )
  await withMatcher(new AbortController().signal, async (match) => {
    for (const [pieces, lines, end] of fc.sample(example, { seed: 1, numRuns: 300 })) {
      const pattern = new RegExp(pieces.join(''))
      const expected = lines.flatMap((text, index) => (pattern.test(text) ? { line: index + 1, text } : []))
      assert.equal(await match(pattern, [lines.map((each) => each + end).join('')]), [expected], String(pattern))
    }
  })
})

test.run()
