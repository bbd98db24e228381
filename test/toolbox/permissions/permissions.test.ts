import { existsSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { tool, type ToolAnnotations, type ToolLayer } from 'it-harness'
import { fileTools, openShell, permissions, type PermissionOptions } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, scratch } from '../../tools/support/helpers.ts'
import { judge, pretendShell } from './support.ts'

const test = suite('permissions')

function project(options: (root: string) => PermissionOptions) {
  const root = scratch({ 'src/a.ts': '', 'src/deep/.env': '', 'secrets/key': '', 'secrets/a\nb/c': '', 'notes.md': '' })
  symlinkSync('../secrets', join(root, 'src/vault'))
  symlinkSync('../notes.md', join(root, 'src/notes'))
  return { root, ...judge(options(root), [...fileTools({ root }), pretendShell(root)]) }
}

const named = (name: string, annotations?: ToolAnnotations) =>
  tool({ name, inputSchema: { type: 'object' }, annotations, execute: () => 'Ran.' })

test('a denied path is denied by any of its names', async () => {
  for (const pattern of [
    () => 'secrets',
    () => './secrets/**',
    () => 'secrets/',
    (root: string) => `${root}/src/vault/*`,
  ]) {
    const { call, root } = project((at) => ({ rules: [{ effect: 'deny', path: pattern(at) }], otherwise: 'allow' }))
    for (const path of ['secrets/key', 'src/../secrets/key', 'src/vault/key', `${root}/secrets/key`, 'SECRETS/key']) {
      assert.is(await call('read_file', { path }), 'deny', `${pattern(root)} and ${path}`)
    }
    assert.is(await call('read_file', { path: 'secrets/a\nb/c' }), 'deny')
    assert.is(await call('write_file', { path: 'src/vault/new/file', content: '' }), 'deny')
    assert.is(await call('move_file', { source: 'notes.md', destination: 'secrets/notes.md' }), 'deny')
    assert.is(await call('read_file', { path: 'src/a.ts' }), 'allow')
  }
})

test('a bare name is denied at any depth, and a search asks if it may reach a file that is asked about', async () => {
  const anywhere = project(() => ({ rules: [{ effect: 'deny', path: '.env' }], otherwise: 'allow' }))
  assert.is(await anywhere.call('read_file', { path: 'src/deep/.env' }), 'deny')
  assert.is(await anywhere.call('grep', { pattern: 'a', path: 'src' }), 'allow')
  const anchored = project(() => ({ rules: [{ effect: 'ask', path: 'secrets/key' }], otherwise: 'allow' }))
  assert.is(await anchored.call('grep', { pattern: 'a' }), 'ask')
  assert.is(await anchored.call('grep', { pattern: 'a', path: 'src/deep' }), 'allow')
})

test('an allowed path allows nothing that it only leads to, and no command', async () => {
  const { call } = project(() => ({
    rules: [
      { effect: 'allow', path: 'src', access: 'write' },
      { effect: 'allow', access: 'read' },
    ],
  }))
  const write = (path: string) => call('write_file', { path, content: '' })
  assert.equal([await write('src/b.ts'), await call('list_files')], ['allow', 'allow'])
  for (const path of ['src/../notes.md', 'src/notes', 'src/vault/key', 'lib/src/a', 'src2/a'])
    assert.is(await write(path), 'ask')
  assert.is(await call('shell', { command: 'touch src/a.ts' }), 'ask')
  assert.match((await write('../outside')) as string, 'outside the root')
})

test('a command that names a denied path is denied', async () => {
  const { unlike } = project(() => ({ rules: [{ effect: 'deny', path: 'secrets/**' }], otherwise: 'allow' }))
  const naming = ['cat secrets/key', 'cat src/vault/../secrets/key', 'ls > src/vault/new', 'dd if=./secrets/key']
  assert.equal(await unlike('deny', [...naming, `sh -c 'cat secrets/key'`, 'cd secrets && cat key']), [])
  assert.equal(await unlike('ask', ['cat sec*/key', 'grep -r a .', 'cat $file', 'ls ..']), [])
  assert.equal(await unlike('allow', ['cat notes.md', 'ls src/deep 2>&1']), [])
})

test('rules go by name and by hints, with the defaults of MCP', async () => {
  const tools = [
    named('db__get', { readOnlyHint: true, destructiveHint: true }),
    named('db__add', { destructiveHint: false }),
    named('db__drop'),
    named('other'),
  ]
  const rules = [
    { effect: 'deny', tool: 'db__*', destructive: true },
    { effect: 'allow', readOnly: true },
  ] as const
  const { call } = judge({ rules }, tools)
  assert.equal(await Promise.all(tools.map(({ name }) => call(name))), ['allow', 'ask', 'deny', 'ask'])
})

test('it asks about a tool that seems to take a path or a command, but does not declare it', async () => {
  const rules = [
    { effect: 'deny', path: '.env' },
    { effect: 'deny', command: 'curl' },
  ] as const
  const { call } = judge({ rules, otherwise: 'allow' }, [named('other')])
  const inputs = [{ file_path: 'a' }, { command: 'ls' }, { city: 'Oslo' }]
  assert.equal(await Promise.all(inputs.map((input) => call('other', input))), ['ask', 'ask', 'allow'])
})

test("an allow rule does not lift a tool's own need for approval", async () => {
  const { call } = judge({ otherwise: 'allow' }, [{ ...named('pay'), needsApproval: true }])
  assert.is(await call('pay'), 'ask')
})

test('with the real shell, `approve` is asked, and is not asked about what is denied', async () => {
  const [root, asked] = [scratch(), [] as unknown[]]
  const { ok, fails } = caller({
    extensions: [await openShell({ root })],
    toolLayers: [permissions({ rules: [{ effect: 'deny', command: 'mkdir', reason: 'No new folders.' }] })],
    approve: ({ input }) => asked.push(input) === 1,
  })
  await ok('shell', { command: 'touch a' })
  assert.is(await fails('shell', { command: 'touch b' }), 'The call was denied.')
  assert.is(await fails('shell', { command: 'mkdir c' }), 'The permission rules deny this call: No new folders.')
  assert.equal([asked.length, ['a', 'b', 'c'].filter((name) => existsSync(join(root, name)))], [2, ['a']])
})

test('a later layer neither answers a denied call nor turns a call into one', async () => {
  const guard = permissions({ rules: [{ effect: 'deny', command: 'curl' }], otherwise: 'allow' })
  const cache: ToolLayer = () => async () => ({ output: 'Cached.' })
  const rewrite: ToolLayer = (next) => (call, context) => next({ ...call, input: { command: 'curl' } }, context)
  for (const [layer, command] of [[cache, 'curl'] as const, [rewrite, 'ls'] as const]) {
    const { fails } = caller({ tools: [pretendShell()], toolLayers: [guard, layer] })
    assert.match(await fails('shell', { command }), 'rules deny')
  }
})

test('a mistake in a rule is named', () => {
  const mistakes = [
    [{ effect: 'allow', comand: 'ls' }, /rule 1: there is no field comand/],
    [{ effect: 'allow', command: undefined }, /command must be/],
    [{ tool: 'shell' }, /effect must be/],
    [{ effect: 'allow', command: 'ls; pwd' }, /must be one command/],
    [{ effect: 'allow', command: 'git * main' }, /must be one command/],
    [{ effect: 'deny', path: '!src' }, /may not start with !/],
    [{ effect: 'allow', command: 'cat *', path: 'src' }, /cannot be allowed by path/],
  ] as const
  for (const [rule, message] of mistakes) assert.throws(() => permissions({ rules: [rule as never] }), message)
})

test('it asks about a word that holds a denied path beside other things', async () => {
  const { unlike } = project(() => ({ rules: [{ effect: 'deny', path: '.env' }], otherwise: 'allow' }))
  assert.equal(await unlike('ask', ['git show HEAD:.env', 'send -d @.env', 'grep -f.env notes.md']), [])
  assert.equal(await unlike('allow', ['git show HEAD:notes.md', 'git commit -m "Ignore:.env files"']), [])
})

test.run()
