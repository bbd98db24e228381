import { readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { fileTools, memoryFiles } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, rejection, scratch } from '../../tools/support/helpers.ts'

const test = suite('file tools: before a call')

function open(files: Parameters<typeof scratch>[0]) {
  const root = scratch(files)
  const tools = fileTools({ root })
  return { root, tools, named: (name: string) => tools.find((each) => each.name === name)! }
}

test('paths gives each name of what a call touches', async () => {
  const { root, named } = open({ 'src/a.ts': '', '.env': '' })
  symlinkSync('../.env', join(root, 'src/settings'))
  symlinkSync('src', join(root, 'lib'))
  const touched = async (name: string, input: object) =>
    (await named(name).paths!(input)).map(({ path, access }) => `${access} ${path}`)
  assert.equal(await touched('read_file', { path: join(root, 'x/../src/a.ts') }), ['read src/a.ts'])
  assert.equal(await touched('edit_file', { path: 'lib\\settings' }), [
    'write lib/settings',
    'write src/settings',
    'write .env',
  ])
  assert.equal(await touched('move_file', { source: './.env', destination: 'new/b' }), ['write .env', 'write new/b'])
  assert.equal(await named('grep').paths!({}), [
    { path: '', absolutePath: root, access: 'read', isDirectory: true, isFiltered: true },
  ])
  assert.match(await rejection(touched('write_file', { path: '../out' })), 'outside the root')
})

test('a preview is what the call then does, and changes nothing', async () => {
  const oldText = '\uFEFFone\r\ntwo\r\n'
  const { root, tools, named } = open({ f: oldText })
  const input = { path: './f', old_string: 'one\n', new_string: 'a\nb\n' }
  const changes = await named('edit_file').preview!(input)
  assert.equal(await named('multi_edit').preview!({ path: 'f', edits: [input] }), changes)
  assert.is((await named('write_file').preview!({ path: 'new/g', content: 'x' }))[0]!.oldText, null)
  assert.is((await named('delete_file').preview!(input))[0]!.newText, null)
  assert.match(await rejection(named('edit_file').preview!({ ...input, old_string: 'six' })), 'not found')
  assert.equal([readdirSync(root), readFileSync(join(root, 'f'), 'utf8')], [['f'], oldText])
  await caller({ tools }).ok('edit_file', input)
  const absolutePath = join(root, 'f')
  assert.equal(changes, [{ path: 'f', absolutePath, oldText, newText: readFileSync(absolutePath, 'utf8') }])
})

test('the tools that say that they only read are those of readOnly', () => {
  const storage = memoryFiles()
  const reading = fileTools({ storage }).filter(({ annotations }) => annotations!.readOnlyHint)
  assert.equal(
    reading.map(({ name }) => name),
    fileTools({ storage, readOnly: true }).map(({ name }) => name),
  )
})

test.run()
