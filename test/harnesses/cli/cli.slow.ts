import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { command, launch, scratch, withProvider } from './command.ts'

const test = suite('the command line, over several processes')

test('a mistake gives one line and a non-zero exit', async () => {
  const mistakes = [
    [['run', 'hi', '--model', 'anthropic/x'], /ANTHROPIC_API_KEY/],
    [['run', 'hi', '--modle', 'x'], /--modle/],
    [['run', 'hi'], /--model/],
    [['walk'], /no command walk/],
    [['serve', 'missing.mjs'], /no file missing.mjs/],
    [['sessions', 'show', 'nobody'], /no session nobody/],
  ] as const
  for (const [args, message] of mistakes) {
    const { stdout, stderr, code } = await command(...args)
    assert.match(stderr, message)
    assert.equal([stdout, stderr.trimEnd().split('\n').length, code > 0], ['', 1, true])
  }
})

test('Ctrl-C keeps the text shown in a session that can be listed, shown and deleted', () =>
  withProvider([{ text: 'Once upon', hang: true }], async (flags) => {
    const { child, exited, shows } = launch(['run', 'A story', '--session', 'a/b', ...flags])
    await shows(/Once upon/)
    child.kill('SIGINT')
    assert.is((await exited).code, 130)
    assert.match((await command('sessions', 'list')).stdout, / {2}a\/b\n/)
    assert.is((await command('sessions', 'show', 'a/b')).stdout, 'user: A story\nassistant (interrupted): Once upon\n')
    await command('sessions', 'delete', 'a/b')
    assert.not.match((await command('sessions', 'list')).stdout, 'a/b')
  }))

test('a call waits for approval, which another process gives', () =>
  withProvider(
    [{ calls: [{ name: 'write_file', input: { path: 'note.txt', content: 'hi' } }] }, 'Saved.'],
    async (model) => {
      const flags = [...model, '--files', scratch, '--write', '--ask', 'write_file', '--session', 'approval']
      assert.is((await command('run', 'Save it', ...flags)).code, 3)
      assert.not(existsSync(join(scratch, 'note.txt')))
      assert.is((await command('run', '--approve', ...flags)).stdout, 'Saved.\n')
      assert.is(readFileSync(join(scratch, 'note.txt'), 'utf8'), 'hi')
    },
  ))

test.run()
