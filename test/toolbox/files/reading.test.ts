import { fileTools, memoryFiles } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller } from '../../tools/support/helpers.ts'

const test = suite('file tools: attachments and names')

const bytes = (text: string) => Buffer.from(text, 'latin1')
const PNG = bytes('\x89PNG\r\n\x1a\n\0')

test('images and PDFs are attached, as what their content says that they are', async () => {
  const files = {
    'shots/wrong.jpg': [PNG, 'image', 'image/png'],
    photo: [bytes('\xff\xd8\xff\xe0'), 'image', 'image/jpeg'],
    'a.gif': [bytes('GIF89a\x01\0'), 'image', 'image/gif'],
    'a.webp': [bytes('RIFF\n\0\0\0WEBP'), 'image', 'image/webp'],
    'plain.PDF': [bytes('%PDF-1.4\n'), 'document', 'application/pdf'],
  } as const
  for (const [path, [content, type, mediaType]] of Object.entries(files)) {
    const { ok } = caller({ tools: fileTools({ storage: memoryFiles({ [path]: content }) }) })
    const expected = { type, mediaType, data: content.toString('base64'), name: path.split('/').at(-1) }
    assert.equal((await ok('read_file', { path }))[1] as unknown, expected)
  }
})

test('text stays text, and an image that is too large or not wanted is refused', async () => {
  const storage = memoryFiles({ 'a.txt': 'GIF89a is a format', a: PNG, big: Buffer.concat([PNG], 5 * 2 ** 20 + 1) })
  const { ok, fails } = caller({ tools: fileTools({ storage }) })
  assert.is(await ok('read_file', { path: 'a.txt' }), 'GIF89a is a format')
  assert.match(await fails('read_file', { path: 'big' }), 'largest image')
  const textOnly = caller({ tools: fileTools({ storage, attachments: false }) })
  assert.match(await textOnly.fails('read_file', { path: 'a' }), 'binary')
})

test('each tool names the real file for a path that only looks like it', async () => {
  const pairs = {
    'Shot 1.02\u202fPM.md': 'Shot 1.02 PM.md',
    're\u0301sume\u0301s/Ann\u2019s \u2013 old.md': "r\u00e9sum\u00e9s/Ann's - old.md",
    'zero\u200bwidth.md': 'zerowidth.md',
    'd\u0430ta.md': 'data.md',
    'plain name.md': 'plain\u00a0name.md',
  }
  for (const [real, path] of Object.entries(pairs)) {
    const { all, ok } = caller({ tools: fileTools({ storage: memoryFiles({ [real]: 'a' }) }) })
    const input = { path, source: path, destination: 'b', content: '', old_string: 'a', new_string: '', query: 'a' }
    const names = ['read_file', 'write_file', 'edit_file', 'delete_file', 'move_file', 'search']
    for (const { isError, output } of await all(...names.map((name) => ({ name, input })))) {
      assert.ok(isError)
      assert.match(output as string, real)
    }
    await ok('move_file', { source: real, destination: path })
  }
})

test('no twin of a directory is made, and no hidden or plainly different file is named', async () => {
  const storage = memoryFiles({ 'my\u00a0notes/a.md': '', 'my\u00a0key.pem': '', 'cafe.md': '' })
  const { ok, fails } = caller({ tools: fileTools({ storage, allowedExtensions: ['.md'] }) })
  assert.match(await fails('write_file', { path: 'my notes/b.md', content: '' }), 'my\\u00a0notes')
  assert.is(await fails('search', { path: 'my key.pem', query: 'a' }).then((text) => /There is/.test(text)), false)
  for (const path of ['café.md', 'Cafe.md', 'my\u00a0notes/b.md']) await ok('write_file', { path, content: '' })
})

test.run()
