import { existsSync } from 'node:fs'
import { join } from 'node:path'
import type { ToolContext } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fakeClock, scripted } from 'it-harness/testing'
import { isShellOutput, openShell, type ShellOptions } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, isAlive, lineIn, rejection, resultsOf, scratch, until } from '../../tools/support/helpers.ts'

const test = suite('shell')

async function setUp(options: Partial<ShellOptions> = {}) {
  const root = scratch()
  const shell = await openShell({ root, ...options })
  const { ok, fails } = caller({ extensions: [shell] })
  const run = (command: string) =>
    agent({ model: scripted({ calls: [{ name: 'shell', input: { command } }] }, 'Done.'), extensions: [shell] }).run(
      'Go.',
    )
  const background = async (command: string) => /id (\w+)/.exec(await ok('shell', { command, background: true }))![1]
  return { root, shell, ok, fails, run, background }
}

test('a result has the exit code and both streams as they were written', async () => {
  const { ok, fails, root } = await setUp()
  assert.is(await ok('shell', { command: 'cat; pwd' }), `The command exited with code 0.\n<stdout>\n${root}\n</stdout>`)
  assert.is(
    await fails('shell', { command: String.raw`printf ' 1.10\r\n\n'; printf '\e[1m\303\251' >&2; exit 3` }),
    'The command exited with code 3.\n<stdout>\n 1.10\r\n\n</stdout>\n<stderr>\n\x1b[1mé</stderr>',
  )
  assert.match(await ok('shell', { command: String.raw`printf 'caf\351'` }), /caf\uFFFD<\/stdout>\n.* not UTF-8/)
  assert.is(await fails('shell', { command: 'kill -9 $$' }), 'The command was ended by SIGKILL.')
})

test('long output keeps its head and tail, cut between characters, and progress stops at its limit', async () => {
  const { run } = await setUp({ maxProgressBytes: 1000 })
  const running = run('both() { printf first; yes € | head -n 200000 | tr -d "\\n"; printf last; }; both; both >&2')
  const pieces = []
  for await (const frame of running) if (isShellOutput(frame)) pieces.push(frame.content.data)
  assert.is(
    pieces.findIndex(({ isTruncated }) => isTruncated),
    pieces.length - 1,
  )
  const streams = [
    ...(resultsOf(await running)[0]!.output as string).matchAll(/first(€+)\n\[(\d+) bytes left out]\n(€+)last</g),
  ]
  const sizes = streams.map(([, head, left, tail]) => 3 * (head!.length + tail!.length) + Number(left))
  assert.equal(sizes, [600_000, 600_000])
})

test('output is progress while the command runs, and a cancel ends its tree and keeps that output', async () => {
  const { run } = await setUp()
  const running = run(`trap '' TERM; sleep 60 & a=$!; b=$(set -m; sleep 60 >/dev/null & echo $!); echo $$ $a $b; wait`)
  let pids: string[] = []
  for await (const frame of running) {
    if (!isShellOutput(frame)) continue
    pids = frame.content.data.text.trim().split(' ')
    assert.is(pids.filter(isAlive).length, 3)
    running.cancel()
  }
  assert.equal([(await running).reason, pids.length], ['aborted', 3])
  await until(() => !pids.some(isAlive))
})

test('a command waits for a slow reader, which then misses nothing', async () => {
  const { shell, root } = await setUp({ maxProgressBytes: Infinity })
  let [seen, release] = ['', () => {}]
  const held = new Promise<void>((resolve) => (release = resolve))
  const emit: ToolContext['emit'] = (frame) => ((seen += isShellOutput(frame) && frame.content.data.text), held)
  const context = { id: 'call', signal: new AbortController().signal, emit } as ToolContext
  const result = shell.tools[0]!.execute!({ command: 'seq 500000; touch done' }, context)
  await until(() => seen)
  await caller({ extensions: [shell] }).ok('shell', { command: 'seq 500000' }) // Time enough, on any machine.
  assert.not(existsSync(join(root, 'done')))
  release()
  await result
  assert.is(seen, Array.from({ length: 500_000 }, (_, index) => `${index + 1}\n`).join(''))
})

test('the deadline lets a command clean up, and reports what it wrote', async () => {
  const clock = fakeClock()
  const { fails, root } = await setUp({ clock })
  const command = `trap 'echo tidied; exit' TERM; echo began; sleep 60 & echo $! > pid; wait`
  const result = fails('shell', { command, timeoutMs: 5000 })
  const pid = await lineIn(join(root, 'pid'))
  await clock.advance(5000)
  assert.is(await result, 'The command timed out after 5000 ms.\n<stdout>\nbegan\ntidied\n</stdout>')
  assert.not(isAlive(pid))
  assert.match(await fails('shell', { command: 'true', timeoutMs: 600_001 }), 'Invalid arguments')
})

test('keys are not in the environment', async () => {
  process.env.OTHER_PROVIDER_TOKEN = 'not-a-key'
  const { ok } = await setUp({ env: { GIVEN: 'yes' } })
  const output = await ok('shell', { command: 'echo "[$OTHER_PROVIDER_TOKEN][$GIVEN]"' })
  delete process.env.OTHER_PROVIDER_TOKEN
  assert.match(output, '[][yes]')
})

test('a background command outlives its run, and each read gives what is new', async () => {
  const { ok, fails, background, root } = await setUp()
  const id = await background('echo one; echo > began; until [ -e go ]; do sleep 0.01; done; echo two; exit 4')
  await lineIn(join(root, 'began'))
  assert.is(await ok('shell_read', { id }), 'The command is still running.\n<stdout>\none\n</stdout>')
  await ok('shell', { command: 'touch go' })
  const last = await ok('shell_read', { id, waitMs: 600_000 })
  assert.is(last, 'The command exited with code 4.\n<stdout>\ntwo\n</stdout>')
  assert.match(await fails('shell_read', { id: 'other' }), 'no background command other')
})

test('shell_stop and close end background commands', async () => {
  const { ok, fails, background, root, shell } = await setUp()
  const id = await background('sleep 60 & echo $! > first; wait')
  await background('sleep 60 & echo $! > second; wait')
  const pids = [await lineIn(join(root, 'first')), await lineIn(join(root, 'second'))]
  assert.match(await ok('shell_stop', { id }), 'The command was stopped.')
  assert.equal(pids.map(isAlive), [false, true])
  await shell.close()
  assert.equal(pids.map(isAlive), [false, false])
  assert.is(await fails('shell', { command: 'true' }), 'The shell is closed.')
})

test('mistakes are named, and a sandbox that cannot start is not done without', async () => {
  const root = scratch()
  assert.match(await rejection(openShell({ root: join(root, 'missing') })), 'must be a directory')
  assert.match(await rejection(openShell({ root, sandboxed: true } as never)), 'no option sandboxed')
  assert.match(await rejection(openShell({ root, sandbox: { denyReads: [] } as never })), 'no option denyReads')
  assert.match(await rejection(openShell({ root, sandbox: true, env: { PATH: root } })), 'The sandbox needs')
})

test.run()
