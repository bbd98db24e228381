import { textOf } from 'it-harness'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import * as assert from 'uvu/assert'
import { deferred } from '../../support/streams.ts'
import { suite } from '../../support/suite.ts'
import { command, launch, scratch, withProvider } from './command.ts'

const test = suite('the command line')

test('demo works with no key, says that it is scripted, and ends with the real command', async () => {
  const { stdout, code } = await command('demo')
  assert.is(code, 0)
  assert.match(stdout, /scripted[^]*- \[ \] mend the gate[^]*it-harness run .* --model anthropic\/.*\n$/)
})

test('run reads standard input, and control characters stay text', () =>
  withProvider(['a\u001b[2Jb\u009b'], async (flags, provider) => {
    const { child, exited } = launch(['run', ...flags])
    child.stdin.end('\uFEFFfrom stdin')
    assert.equal(await exited, { stdout: 'a\\u001b[2Jb\\u009b\n', stderr: '', code: 0 })
    assert.is(textOf(provider.requests[0]!.messages[0]!), 'from stdin')
  }))

test('--json prints frames, and a failure exits with 1', () =>
  withProvider([{ error: { status: 401, message: 'Bad key\u009b' } }], async (flags) => {
    const { stdout, code } = await command('run', 'hi', '--json', ...flags)
    const { type, content } = JSON.parse(stdout)
    assert.equal([type, content.kind, content.message.includes('\u009b'), code], ['ERROR', 'auth', true, 1])
  }))

test('--whole prints nothing that a retry takes back', () =>
  withProvider([{ text: 'half', cut: true }, 'whole'], async (flags) => {
    assert.is((await command('run', 'hi', '--whole', ...flags)).stdout, 'whole\n')
  }))

test('files are read-only by default, and skills, extensions and MCP servers load', () =>
  withProvider(['ok'], async (flags, provider) => {
    mkdirSync(join(scratch, 'skills/baking'), { recursive: true })
    writeFileSync(join(scratch, 'skills/baking/SKILL.md'), '---\nname: baking\ndescription: Bakes bread\n---\nKnead.\n')
    writeFileSync(
      join(scratch, 'extension.mjs'),
      "export default { name: 'x', hooks: { beforeResponse: (text) => text + '!' } }",
    )
    writeFileSync(
      join(scratch, 'mcp.json'),
      JSON.stringify({ mcpServers: { dead: { command: process.execPath, args: ['-e', ''] } } }),
    )
    const paths = { '--files': '', '--skills': 'skills', '--extension': 'extension.mjs', '--mcp': 'mcp.json' }
    const { stdout, stderr } = await command(
      'run',
      'hi',
      ...flags,
      ...Object.entries(paths).flatMap(([flag, path]) => [flag, join(scratch, path)]),
    )
    assert.is(stdout, 'ok!\n')
    assert.match(stderr, /warning: .*dead/)
    const sent = JSON.stringify(provider.requests[0]!.body)
    assert.equal(
      ['Bakes bread', '"read_file"', '"write_file"'].map((part) => sent.includes(part)),
      [true, true, false],
    )
  }))

test('in chat, typing steers, Ctrl-C cancels and a second one exits', () => {
  const asked = deferred()
  const typed = deferred<string>()
  return withProvider(
    [() => (asked.resolve(), typed.promise), { text: 'Second', hang: true }],
    async (flags, provider) => {
      const { child, exited, shows } = launch(['chat', ...flags])
      child.stdin.write('one\n')
      await asked.promise
      child.stdin.write('two\n', () => typed.resolve('First'))
      await shows(/Second/)
      child.kill('SIGINT')
      await shows(/Cancelled/)
      child.kill('SIGINT')
      assert.is((await exited).code, 130)
      assert.equal(provider.requests[1]!.messages.map(textOf), ['one', 'First', 'two'])
    },
  )
})

test('serve answers from a configuration module, and stops on a signal', async () => {
  const config = join(scratch, 'serve.mjs')
  const frames = [
    { type: 'TEXT', content: { text: 'served' } },
    { type: 'END', content: { reason: 'end' } },
  ]
  writeFileSync(config, `export default { agents: { fixed: async function* () { yield* ${JSON.stringify(frames)} } } }`)
  const { child, exited, shows } = launch(['serve', config, '--port', '0'])
  const [url] = await shows(/http:\S+\/v1/)
  const body = JSON.stringify({ model: 'fixed', messages: [{ role: 'user', content: 'hi' }] })
  const response = await fetch(`${url}/chat/completions`, {
    method: 'POST',
    body,
    headers: { 'content-type': 'application/json' },
  })
  assert.is(((await response.json()) as any).choices[0].message.content, 'served')
  child.kill('SIGTERM')
  assert.is((await exited).code, 0)
})

test.run()
