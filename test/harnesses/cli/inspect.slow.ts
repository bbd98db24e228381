import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { command, launch, scratch, withProvider } from './command.ts'

const test = suite('run --trace and inspect')

test('a run leaves a trace with a lane for an extension, and inspect shows it', () =>
  withProvider([() => 'swordfish'], async (flags) => {
    const [file, extension] = [join(scratch, 'run.jsonl'), join(scratch, 'censor.mjs')]
    writeFileSync(
      extension,
      `async function* censor(frames) {
        for await (const frame of frames) yield frame.type === 'TEXT' ? { type: 'TEXT', content: { text: 'Hush\\u001b' } } : frame
      }
      export default { name: 'censor', stages: [censor] }`,
    )
    assert.is((await command('run', 'hi', '--trace', file, '--extension', extension, ...flags)).stderr, '')
    assert.not.match(readFileSync(file, 'utf8'), 'swordfish')
    assert.match(
      (await command('inspect', file)).stdout,
      /model → tools → censor → output[^]*tools → censor .*not kept›" became "Hush\\u001b"/,
    )

    await command('run', 'hi', '--trace', file, '--capture', '--extension', extension, ...flags)
    const page = join(scratch, 'run.html')
    assert.equal(await command('inspect', file, '--html'), { stdout: `${page}\n`, stderr: '', code: 0 })
    assert.match(readFileSync(page, 'utf8'), '"removed":"swordfish"')
    assert.is(statSync(page).mode & 0o777, 0o600)
    await command('inspect', file, '--html', join(scratch, 'other.html'))
    assert.ok(existsSync(join(scratch, 'other.html')))
    assert.is((await command('inspect', file, `--html=${file}`)).code, 2)
  }))

test('Ctrl-C leaves a whole trace, and a damaged one is named with its line', () =>
  withProvider([{ text: 'Once upon', hang: true }], async (flags) => {
    const file = join(scratch, 'cancelled.jsonl')
    const { child, exited, shows } = launch(['run', 'A story', '--trace', file, ...flags])
    await shows(/Once upon/)
    child.kill('SIGINT')
    assert.is((await exited).code, 130)
    assert.match((await command('inspect', file)).stdout, /\[cancelled\].*first token[^]*│ cancel[^]*ABORT/)

    writeFileSync(file, readFileSync(file, 'utf8').replace('"open"', '\u001b'))
    const { stderr, code } = await command('inspect', file)
    assert.ok(stderr.startsWith(`it-harness: ${file} is damaged at line 2`))
    assert.equal([stderr.includes('\u001b'), code], [false, 1])
  }))

test.run()
