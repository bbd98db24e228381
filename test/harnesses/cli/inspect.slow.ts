import { once } from 'node:events'
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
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

test('a captured run replays with no model call, goes live at a call, and becomes a recording', () =>
  withProvider(['First.', 'Second.'], async (flags) => {
    const [file, saved] = [join(scratch, 'captured.jsonl'), join(scratch, 'saved.jsonl')]
    await command('run', 'hi', '--trace', file, '--capture', ...flags)
    assert.is((await command('run', 'hi', '--replay', file, ...flags)).stdout, 'First.\n')
    assert.is((await command('run', 'hi', '--replay', file, '--live-from', '1', ...flags)).stdout, 'Second.\n')
    assert.is((await command('run', 'hi', '--replay', file, '--trace', file, ...flags)).code, 2)
    assert.is((await command('inspect', file, '--recording', file)).code, 2)
    assert.is((await command('inspect', file, '--recording', saved)).code, 0)
    assert.match(readFileSync(saved, 'utf8'), /^{"format":"it-harness-recording"[^]*First\./)
  }))

test('--watch serves a trace with its costs until it is stopped', async () => {
  const prices = join(scratch, 'prices.json')
  writeFileSync(prices, '\uFEFF{ "scripted": { "input": 1, "output": 0 } }\r\n')
  const sample = fileURLToPath(new URL('../../trace/fixtures/trace-v1.jsonl', import.meta.url))
  const { child, exited, shows } = launch(['inspect', sample, '--watch', '--prices', prices])
  const printed = once(child.stdout!, 'data')
  await shows(/http:/)
  const [url] = /http:\/\/127\.0\.0\.1:\S+/.exec(String(await printed))!
  const { view } = (await (await fetch(`${url}view`)).json()) as any
  child.kill('SIGINT')
  assert.equal([view.totals.Cost, (await exited).code], ['0.0048', 0])
})

test.run()
